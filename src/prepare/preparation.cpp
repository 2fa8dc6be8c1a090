#include "prepare/preparation.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "numeric/rounding.cuh"
#include "numeric/types.h"
#include "prepare/plain.h"
#include "problem/pass.h"
#include "runtime/device.h"
#include "runtime/threads.h"

namespace stiletto::prepare {
namespace {

// Bounds on a set of numbers.
struct Values {
  double lowest, highest;  // Of the finite ones.
  double quantum;          // All are multiples of it.
  int precision;           // Significant bits.
  Specials specials;

  static Values of(DataType type) {
    const Format& format = format_of(type);
    if (!format.is_float()) {
      const auto offset = static_cast<double>(format.sign_bit());
      return evenly_spaced(-offset, static_cast<double>(low_bits(format.bits)) - offset, 1, Specials::none);
    }
    const double largest = decode(format, format.max_magnitude() << format.padding_bits);
    return {format.is_signed ? -largest : 0, largest, std::ldexp(1, format.min_exponent() - format.mantissa_bits),
            format.mantissa_bits + 1, format.specials};
  }

  static Values evenly_spaced(double lowest, double highest, double quantum, Specials specials) {
    const double steps = std::min(std::max({-lowest, highest, 2 * quantum}) / quantum, 0x1p64);
    return {lowest, highest, quantum, static_cast<int>(std::ceil(std::log2(steps))), specials};
  }

  Values operator-(const Values& other) const {
    return evenly_spaced(lowest - other.highest, highest - other.lowest, std::min(quantum, other.quantum), specials);
  }

  // A factor with one significant bit adds none.
  Values operator*(const Values& other) const {
    return {std::min(lowest * other.highest, highest * other.lowest),
            std::max(lowest * other.lowest, highest * other.highest), quantum * other.quantum,
            precision == 1 || other.precision == 1 ? std::max(precision, other.precision) : precision + other.precision,
            std::min(specials, other.specials)};
  }
};

class PreparedPlan final : public Plan {
 public:
  PreparedPlan(std::shared_ptr<const Draft> draft, std::shared_ptr<const Plan> product, std::string suffix)
      : draft_(std::move(draft)), product_(std::move(product)), suffix_(std::move(suffix)) {
    Arena arena;
    for (const std::size_t bytes : draft_->buffer_bytes) buffer_offsets_.push_back(arena.take(bytes));
    product_offset_ = arena.take(0);
    const auto add = [&](const std::vector<Step>& steps) {
      for (const Step& step : steps)
        if (!is_empty(step)) steps_.push_back(&step);
    };
    add(draft_->before);
    steps_before_ = steps_.size();
    add(draft_->after);
  }

  std::string variant() const override { return product_->variant() + suffix_; }
  std::size_t workspace_bytes() const override { return product_offset_ + product_->workspace_bytes(); }

  KernelDescription describe() const override {
    KernelDescription description = product_->describe();
    if (site().device.is_cuda())
      for (const Step* step : steps_) description.predicted_microseconds += microseconds_of(*step);
    return description;
  }

  std::vector<KernelSource> sources() const override {
    std::vector<KernelSource> all = product_->sources();
    if (!site().device.is_cuda()) return all;
    for (std::size_t i = 0; i < steps_.size(); ++i)
      all.insert(i < steps_before_ ? all.begin() + static_cast<std::ptrdiff_t>(i) : all.end(),
                 kernel_source(*steps_[i], site()));
    return all;
  }

  void prepare() const override {
    if (!site().device.is_cuda()) return product_->prepare();
    const std::scoped_lock lock(loading_);
    if (is_loaded_) return;
    kernels_.resize(steps_.size());
    parallel_for(std::ssize(steps_) + 1, [&](std::int64_t i) {
      if (i == 0) return product_->prepare();
      kernels_[i - 1] = Kernel::load(kernel_source(*steps_[i - 1], site()), site().device.index);
    });
    is_loaded_ = true;
  }

  void run(const Bindings& bindings, void* workspace, Stream stream) const override {
    prepare();
    std::optional<GpuScope> scope;
    if (site().device.is_cuda()) scope.emplace(site().device.index);
    const Memory memory = {bindings, static_cast<std::byte*>(workspace), buffer_offsets_};
    const auto run_steps = [&](std::size_t first, std::size_t end) {
      for (std::size_t i = first; i < end; ++i)
        scope ? enqueue(*steps_[i], kernels_[i], site(), memory, stream) : run_on_host(*steps_[i], memory);
    };
    run_steps(0, steps_before_);
    product_->run(bindings_of_product(memory), memory.workspace + product_offset_, stream);
    run_steps(steps_before_, steps_.size());
  }

 private:
  const Site& site() const { return draft_->site; }

  Bindings bindings_of_product(const Memory& memory) const {
    Bindings bindings = memory.bindings;
    for (const auto& [binding, buffer] : draft_->moved) {
      if (binding.kind == Address::Kind::output)
        bindings.outputs[binding.index] = memory.find(buffer);
      else
        pointer_in(bindings, binding) = memory.find(buffer);
    }
    const Bindings::Input alpha[] = {{.value = bindings.alpha}, {.value = bindings.imaginary_alpha}};
    bindings.inputs.insert(bindings.inputs.begin(), alpha, alpha + draft_->parts_of_alpha);
    return bindings;
  }

  std::shared_ptr<const Draft> draft_;
  std::shared_ptr<const Plan> product_;
  std::string suffix_;
  std::vector<const Step*> steps_;
  std::size_t steps_before_ = 0;
  std::vector<std::size_t> buffer_offsets_;
  std::size_t product_offset_ = 0;
  mutable std::mutex loading_;
  mutable bool is_loaded_ = false;
  mutable std::vector<Kernel> kernels_;
};

}  // namespace

std::shared_ptr<const Plan> plan_around(std::shared_ptr<const Draft> draft, std::shared_ptr<const Plan> product,
                                        std::string suffix) {
  if (draft->moved.empty() && suffix.empty()) return product;
  return std::make_shared<PreparedPlan>(std::move(draft), std::move(product), std::move(suffix));
}

Preparation::Preparation(const Contraction& contraction, const Site& site) {
  auto draft = std::make_shared<Draft>(contraction, site);
  make_plain(*draft);
  draft_ = std::move(draft);
}

// Copies of this object, and the plans that it has made, keep the draft as it was.
Draft& Preparation::revise() {
  auto revised = std::make_shared<Draft>(*draft_);
  draft_ = revised;
  return *revised;
}

const Contraction& Preparation::contraction() const { return draft_->contraction; }

void Preparation::decode(Which which, DataType type, bool all_scales) { revise().decode(which, type, all_scales); }
void Preparation::decompress(Which which) { revise().decompress(which); }
void Preparation::gather_rows() { revise().gather_rows(); }
void Preparation::align(Which which, Part part, bool along_k) { revise().align(which, part, along_k); }

bool Preparation::rewrites(Which which) const {
  return std::ranges::any_of(std::array{Part::elements, Part::scales, Part::zero_points, Part::positions},
                             [&](Part part) { return draft_->moved.contains(address_of(which, part)); });
}

double Preparation::microseconds() const {
  double total = 0;
  for (const std::vector<Step>* steps : {&draft_->before, &draft_->after})
    for (const Step& step : *steps) total += microseconds_of(step);
  return total;
}

std::shared_ptr<const Plan> Preparation::around(std::shared_ptr<const Plan> product, std::string suffix) const {
  return plan_around(draft_, std::move(product), std::move(suffix));
}

bool decodes_exactly(const Source& source, DataType type) {
  const bool applies_scales = source.scales && source.scales->storage.type != DataType::f32;
  if (type == source.storage.type && !applies_scales && !source.zero_points) return true;
  Values values = Values::of(source.storage.type);
  if (source.zero_points) values = values - Values::of(source.zero_points->storage.type);
  if (applies_scales) values = values * Values::of(source.scales->storage.type);

  const Format& format = format_of(type);
  const Values room = Values::of(type);
  const bool is_in_range =
      values.lowest >= room.lowest && values.highest <= room.highest && values.quantum >= room.quantum;
  const bool has_range_of_sums = applies_scales && format.is_signed && format.exponent_bits >= 8;
  return format.has_subnormals && (!format.is_float() || values.precision <= room.precision) &&
         room.specials <= values.specials && (is_in_range || has_range_of_sums);
}

DataType exact_type(const Source& source, DataType sums) {
  const bool has_f32_scales = source.scales && source.scales->storage.type == DataType::f32;
  if (!has_f32_scales && decodes_exactly(source, DataType::bf16)) return DataType::bf16;
  return sums == DataType::f64 ? DataType::f64 : DataType::f32;
}

}  // namespace stiletto::prepare

#include "library/decoding.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "numeric/types.h"
#include "problem/pass.h"
#include "quantize/job.h"
#include "runtime/kernel.h"
#include "stiletto/quantize.h"

namespace stiletto {
namespace {

// F32 scales stay with the engine, since their products with the codes would have to be rounded.
bool folds_scales(const Source& source) { return source.scales && source.scales->storage.type != DataType::f32; }

bool needs_decoding(const Source& source) {
  const Format& format = format_of(source.storage.type);
  return !format.is_float() || format.bits < 8 || source.zero_points || folds_scales(source);
}

// A bound on the significant bits of a value.
int precision_of(DataType type) {
  const Format& format = format_of(type);
  return format.is_float() ? format.mantissa_bits + 1 : format.bits;
}

DataType decoded_type(const Source& source) {
  const DataType codes = source.storage.type;
  int precision = precision_of(codes);
  if (source.zero_points && source.zero_points->storage.type != codes)
    precision = std::max(precision, precision_of(source.zero_points->storage.type)) + 1;
  if (folds_scales(source) && source.scales->storage.type != DataType::ue8m0)
    precision += precision_of(source.scales->storage.type);
  return precision <= precision_of(DataType::bf16) ? DataType::bf16 : DataType::f32;
}

// The way of one operand into the workspace.
class Decoding {
 public:
  Decoding(const Source& source, const Extents& shape, Bindings::Operand Bindings::* operand, std::size_t offset)
      : source_(source), shape_(shape), operand_(operand), offset_(offset), decoded_{decoded_type(source)} {
    const bool is_shared = source.storage.batch_stride == 0 &&
                           (!folds_scales(source) || source.scales->storage.batch_stride == 0) &&
                           (!source.zero_points || source.zero_points->storage.batch_stride == 0);
    if (is_shared) shape_[0] = std::min<std::int64_t>(shape_[0], 1);
    // The order of the codes is kept, and lines start on 16 bytes.
    const bool is_k_major = std::abs(source.storage.column_stride) <= std::abs(source.storage.row_stride);
    const std::int64_t pitch = round_up(shape_[is_k_major ? 2 : 1], 8), entry = pitch * shape_[is_k_major ? 1 : 2];
    decoded_.batch_stride = is_shared ? 0 : entry;
    decoded_.row_stride = is_k_major ? pitch : 1;
    decoded_.column_stride = is_k_major ? 1 : pitch;
    end_ = offset + round_up(bytes_of(decoded_.type, entry * shape_[0]), 256);
  }

  Source result() const { return {decoded_, folds_scales(source_) ? std::nullopt : source_.scales}; }
  std::size_t end() const { return end_; }

  KernelSource kernel_source(Device device, int compute_capability) const {
    const std::byte* const misaligned = alignment_sample + source_.storage.alignment;
    const quantization::Job job(view_of(decoded_, alignment_sample, shape_, device), encoded({misaligned}, device));
    return pass_kernel_source(job, quantization::Pass::store_values, compute_capability);
  }

  // Points the operand of `bindings` at the result.
  void run(Bindings& bindings, std::byte* workspace, Device device, Stream stream) const {
    Bindings::Operand& operand = bindings.*operand_;
    dequantize(encoded(operand, device), view_of(decoded_, workspace + offset_, shape_, device), stream);
    operand = {workspace + offset_, folds_scales(source_) ? nullptr : operand.scales};
  }

 private:
  alignas(16) static constexpr std::byte alignment_sample[16] = {};

  static TensorView view_of(const Storage& storage, const void* data, const Extents& shape, Device device) {
    return {const_cast<void*>(data), storage.type, shape,
            Extents{storage.batch_stride, storage.row_stride, storage.column_stride}, device};
  }

  OperandView encoded(const Bindings::Operand& pointers, Device device) const {
    OperandView operand = view_of(source_.storage, pointers.data, shape_, device);
    const auto per_block = [&](const Scales& scales, const void* data) {
      operand.block = {scales.block_rows, scales.block_depth};
      return view_of(scales.storage, data, quantization::shape_of_scales(shape_, operand.block), device);
    };
    if (folds_scales(source_)) operand.scales = per_block(*source_.scales, pointers.scales);
    if (source_.zero_points) operand.zero_points = per_block(*source_.zero_points, pointers.zero_points);
    return operand;
  }

  Source source_;
  Extents shape_;
  Bindings::Operand Bindings::* operand_;
  std::size_t offset_, end_ = 0;
  Storage decoded_;
};

class DecodingPlan final : public Plan {
 public:
  DecodingPlan(std::vector<Decoding> decodings, std::shared_ptr<const Plan> product, Device device,
               int compute_capability)
      : decodings_(std::move(decodings)),
        product_(std::move(product)),
        device_(device),
        compute_capability_(compute_capability) {}

  std::string variant() const override { return product_->variant(); }
  KernelDescription describe() const override { return product_->describe(); }
  std::size_t workspace_bytes() const override { return decodings_.back().end() + product_->workspace_bytes(); }

  std::vector<KernelSource> sources() const override {
    std::vector<KernelSource> all = product_->sources();
    if (device_.is_cuda())
      for (const Decoding& decoding : decodings_) all.push_back(decoding.kernel_source(device_, compute_capability_));
    return all;
  }

  void prepare() const override {
    product_->prepare();
    if (device_.is_cuda())
      for (const Decoding& decoding : decodings_)
        Kernel::load(decoding.kernel_source(device_, compute_capability_), device_.index);
  }

  void run(const Bindings& bindings, void* workspace, Stream stream) const override {
    auto* const bytes = static_cast<std::byte*>(workspace);
    Bindings decoded = bindings;
    for (const Decoding& decoding : decodings_) decoding.run(decoded, bytes, device_, stream);
    product_->run(decoded, bytes + decodings_.back().end(), stream);
  }

 private:
  std::vector<Decoding> decodings_;
  std::shared_ptr<const Plan> product_;
  Device device_;
  int compute_capability_;
};

}  // namespace

Offers offers_with_decoding(const Contraction& contraction, PlanOptions options, Device device, int compute_capability,
                            const Planner& plan) {
  if (!pass_of(contraction).has_product()) return plan(contraction, options);
  Contraction decoded = contraction;
  std::vector<Decoding> decodings;
  const auto decode = [&](Source& source, std::int64_t rows, Bindings::Operand Bindings::* operand) {
    if (!needs_decoding(source)) return;
    const std::size_t offset = decodings.empty() ? 0 : decodings.back().end();
    source = decodings.emplace_back(source, Extents{decoded.batch_count, rows, decoded.k}, operand, offset).result();
  };
  decode(decoded.a, decoded.m, &Bindings::a);
  decode(decoded.b, decoded.n, &Bindings::b);

  // The kernel just before the product writes the decoded weights, whatever the caller promised of the codes.
  if (needs_decoding(contraction.b)) options.constant_weights = false;
  Offers offers = plan(decoded, options);
  if (!decodings.empty())
    for (std::shared_ptr<const Plan>& offer : offers.plans)
      offer = std::make_shared<DecodingPlan>(decodings, offer, device, compute_capability);
  return offers;
}

}  // namespace stiletto

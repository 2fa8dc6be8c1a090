#include "convolution/schedule.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "numeric/types.h"
#include "prepare/copies.h"
#include "prepare/draft.h"
#include "runtime/threads.h"
#include "tensor/views.h"

namespace stiletto::convolution {
namespace {

// The workspace holds the buffers, and after them what any stage needs.
class StagedPlan final : public Plan {
 public:
  StagedPlan(std::vector<Stage> stages, std::size_t main, std::string suffix, std::size_t buffer_bytes)
      : stages_(std::move(stages)), main_(main), suffix_(std::move(suffix)), buffer_bytes_(buffer_bytes) {}

  std::string variant() const override { return stages_[main_].plan->variant() + suffix_; }

  KernelDescription describe() const override {
    KernelDescription description = stages_[main_].plan->describe();
    description.predicted_microseconds = 0;
    for (const Stage& stage : stages_)
      description.predicted_microseconds += stage.plan->describe().predicted_microseconds;
    return description;
  }

  std::size_t workspace_bytes() const override {
    std::size_t most = 0;
    for (const Stage& stage : stages_) most = std::max(most, stage.plan->workspace_bytes());
    return buffer_bytes_ + most;
  }

  std::vector<KernelSource> sources() const override {
    std::vector<KernelSource> all;
    for (const Stage& stage : stages_)
      for (KernelSource& source : stage.plan->sources()) all.push_back(std::move(source));
    return all;
  }

  void prepare() const override {
    if (is_prepared_) return;
    parallel_for(std::ssize(stages_), [&](std::int64_t index) { stages_[index].plan->prepare(); });
    is_prepared_ = true;
  }

  void run(const Bindings& bindings, void* workspace, Stream stream) const override {
    prepare();  // So that a kernel which is missing leaves nothing half written.
    constexpr std::size_t offsets[] = {0};
    const prepare::Memory memory = {bindings, static_cast<std::byte*>(workspace), offsets};
    Bindings bound;
    for (const Stage& stage : stages_) {
      bound.a.data = memory.find(stage.a);
      bound.b.data = memory.find(stage.b);
      bound.inputs.clear();
      for (const Address& input : stage.inputs)
        bound.inputs.push_back(
            {memory.find(input), input.kind == Address::Kind::input ? bindings.inputs[input.index].value : 0});
      bound.outputs.clear();
      for (const Address& output : stage.outputs) bound.outputs.push_back(memory.find(output));
      stage.plan->run(bound, memory.workspace + buffer_bytes_, stream);
    }
  }

 private:
  std::vector<Stage> stages_;
  std::size_t main_;
  std::string suffix_;
  std::size_t buffer_bytes_;
  mutable std::atomic<bool> is_prepared_ = false;
};

}  // namespace

Array Schedule::take(DataType type, const Extents& shape, int axis, bool aligns_lines) {
  Extents padded = shape, strides = shape;
  if (aligns_lines) padded[axis] = round_up(shape[axis], prepare::elements_in(16, type));
  const auto offset = static_cast<std::int64_t>(arena_.take(bytes_of(type, element_count(padded))));
  std::int64_t span = padded[axis];
  for (int other = shape.rank() - 1; other >= 0; --other) {
    strides[other] = shape[other] == 1 ? 0 : other == axis ? 1 : span;
    if (other != axis) span *= shape[other];
  }
  return {{{.offset = offset}, {type}}, {shape, strides}};
}

Located Schedule::take_matrix(DataType type, std::int64_t rows, std::int64_t columns) {
  const Array matrix = take(type, {rows, columns}, 1, columns > 1);
  return {matrix.start.address, matrix.storage(0, matrix.usable_stride(0), 1)};
}

void Schedule::move(const Array& from, const Array& to) {
  if (element_count(to.shape) == 0) return;
  stages_.push_back({.plan = prepare::plan_move(from.view(), to.view(), site_),
                     .a = from.start.address,
                     .outputs = {to.start.address}});
}

Array Schedule::copy_of(const Array& array, int axis, bool aligns_lines) {
  const Array copy = take(array.type(), array.shape, axis, aligns_lines);
  move(array, copy);
  note("copied");
  return copy;
}

void Schedule::move_from_blocks(const Array& from, const Array& to, int axis, int count) {
  if (count == 0) return move(from, to);
  const std::int64_t side = from.shape[axis + 1], whole_blocks = to.shape[axis] / side;
  const auto move_part = [&](std::int64_t first, std::int64_t blocks, std::int64_t length) {
    if (blocks * length == 0) return;
    move_from_blocks(from.slice(axis, first, blocks).slice(axis + 1, 0, length),
                     to.slice(axis, first * side, blocks * length).split(axis, blocks), axis + 2, count - 1);
  };
  move_part(0, whole_blocks, side);
  move_part(whole_blocks, 1, to.shape[axis] % side);
}

void Schedule::copy(const prepare::Copy& copy) {
  stages_.push_back(
      {.plan = prepare::plan_copy(copy, site_), .a = copy.reading.from.address, .outputs = {copy.to.address}});
}

void Schedule::multiply(const Operands& operands, const Results& results) {
  const ConvPath path = geometry().path;
  const bool asks_engine = (operands.a.windows || operands.b.windows) && path <= ConvPath::optimized;
  // One product of F32, or four real ones, are no less accurate than the three that stand in for them.
  const bool keeps_math = whole().math != Math::three_products &&
                          (whole().math != Math::three_tf32 || operands.a.storage.type == DataType::tf32);
  add({.k = operands.k,
       .a = operands.a,
       .b = operands.b,
       .fast_accumulation = whole().fast_accumulation,
       .batch_invariant = whole().batch_invariant,
       .math = keeps_math ? whole().math : Math::standard,
       .spread = operands.spread,
       .path = asks_engine ? path : ConvPath::automatic},
      {.a = operands.a_address, .b = operands.b_address}, results);
}

void Schedule::apply(const Results& results) { add({}, {}, results); }

void Schedule::add(Contraction contraction, Stage stage, const Results& results) {
  if (has_failed_) return;
  contraction.batch_count = results.batch_count;
  contraction.m = results.m;
  contraction.n = results.n;
  contraction.epilogue = results.graph;
  contraction.sums = whole().sums;
  for (const auto& [address, storage] : results.inputs) {
    stage.inputs.push_back(address);
    contraction.inputs.push_back(storage);
  }
  for (const auto& [address, storage] : results.outputs) {
    stage.outputs.push_back(address);
    contraction.outputs.push_back(storage);
  }
  Offers offers = planner_(contraction, stage.b.kind == Address::Kind::elements);
  has_failed_ = offers.plans.empty();
  if (!has_failed_) stage.plan = offers.plans.front();
  const double work =
      static_cast<double>(results.batch_count * results.m * results.n) * static_cast<double>(contraction.k);
  if (has_failed_ || work > work_of_main_) {
    of_main_ = std::move(offers);
    main_ = stages_.size();
    work_of_main_ = work;
  }
  stages_.push_back(std::move(stage));
}

void Schedule::note(std::string_view word) {
  if (suffix_.find(word) == std::string::npos) suffix_.append("_").append(word);
}

Offers Schedule::offers() const {
  Offers offers = of_main_;
  std::vector<Stage> stages = stages_;
  for (std::shared_ptr<const Plan>& plan : offers.plans) {
    stages[main_].plan = plan;
    plan = std::make_shared<StagedPlan>(stages, main_, suffix_, round_up(arena_.bytes(), 256));
  }
  return offers;
}

}  // namespace stiletto::convolution

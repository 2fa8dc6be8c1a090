// A tensor's way: scaled_weights.h finds its parts, unpacking.h undoes its format, and arrangement.h lays it out.
#include "stiletto/checkpoint.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "files/arrangement.h"
#include "files/elements.h"
#include "files/location.h"
#include "files/sizes.h"
#include "quantize/checks.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "runtime/spelling.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

bool is_whole(const Shard& shard) {
  return std::ranges::all_of(std::initializer_list<Shard::Interval>{shard.rows, shard.columns, shard.entries},
                             [](const Shard::Interval& interval) { return interval.begin == 0 && !interval.end; });
}

// With the same strides.
CheckpointTensor copied_to(Device device, CheckpointTensor tensor) {
  if (!device.is_cuda()) return tensor;
  const auto copies = std::make_shared<std::vector<std::shared_ptr<void>>>();
  const auto move = [&](TensorView& view) {
    const TensorView from = view;
    view.device = device;
    view.data = copies->emplace_back(allocate(device, allocation_bytes(view))).get();
    if (view.data != nullptr) copy_bytes(from.data, from.device, view.data, device, byte_span(from).size());
  };
  move(tensor.data);
  for (std::optional<TensorView>* part : {&tensor.scales, &tensor.zero_points, &tensor.tensor_scale, &tensor.order})
    if (*part) move(**part);
  tensor.owner = copies;
  return tensor;
}

// All of an operand but its strides, its device and its contents.
std::string describe(const OperandView& operand) {
  std::string text;
  for (const auto& [name, view] : quantization::parts_of(operand, ""))
    text +=
        fmt::format("{}{} {}{}", text.empty() ? "" : ", ", name.substr(1), name_of(view->type), to_string(view->shape));
  return operand.scales ? fmt::format("{} in blocks of {}", text, files::format_block(operand.block)) : text;
}

void overwrite(const std::string& name, const OperandView& from, const OperandView& to) {
  quantization::check_is_dense(to, "the destination");
  if (describe(from) != describe(to))
    fail(Status::invalid_argument, "{} has {}, but the destination has {}; read it into new memory",
         files::in_quotes(name), describe(from), describe(to));
  const std::vector<quantization::Part> sources = quantization::parts_of(from, "from"),
                                        targets = quantization::parts_of(to, "the destination");
  for (const quantization::Part& target : targets) check_any_output_view(*target.view, target.name);
  for (std::size_t index = 0; index < targets.size(); ++index) copy(*sources[index].view, *targets[index].view);
}

}  // namespace

struct Checkpoint::State {
  explicit State(std::string_view path)
      : model(path, files::Access::copy_on_write),
        scaled(files::about(model.folder, [&] { return files::find_scaled_weights(model); })) {
    std::set<std::string> all;
    for (const auto& [name, shard] : model.weights) all.insert(name);
    for (const auto& [name, weight] : scaled) {
      for (const std::string* part : weight.parts()) all.erase(*part);
      all.insert(name);
    }
    names.assign(all.begin(), all.end());
  }

  // Null for a tensor that its file describes in full.
  const files::ScaledWeight* find(const std::string& name) const {
    if (!std::ranges::binary_search(names, name))
      fail(Status::invalid_argument, "there is no tensor {}{}", files::in_quotes(name),
           did_you_mean(name, {names.begin(), names.end()}));
    return scaled.contains(name) ? &scaled.at(name) : nullptr;
  }

  CheckpointTensor read(std::span<const std::string> wanted, const Shard& shard, bool stacks) const {
    return files::about(model.folder, [&] {
      if (wanted.empty()) fail(Status::invalid_argument, "there are no names to stack; give at least one");
      const std::string& first = wanted.front();
      if (!stacks && is_whole(shard) && find(first) == nullptr && !model.shard_of(first).is_quantized(first))
        return model.map(first);
      std::vector<files::Unpacked> tensors;
      for (const std::string& name : wanted) {
        const files::ScaledWeight* weight = find(name);
        tensors.push_back(weight != nullptr ? files::unpack(model, name, *weight) : files::unpack(model, name));
      }
      return files::arrange(tensors, shard, stacks);
    });
  }

  files::ModelFiles model;
  std::map<std::string, files::ScaledWeight> scaled;
  std::vector<std::string> names;
};

Checkpoint::Checkpoint(std::string_view path) : state_(std::make_shared<const State>(path)) {}

const std::vector<std::string>& Checkpoint::names() const { return state_->names; }

const std::string& Checkpoint::config() const { return state_->model.config.text; }

Extents Checkpoint::shape_of(const std::string& name) const {
  return files::about(state_->model.folder, [&] {
    const files::ScaledWeight* weight = state_->find(name);
    return weight != nullptr ? weight->shape : state_->model.shape_of(name);
  });
}

CheckpointTensor Checkpoint::read(const std::string& name, Device device, const Shard& shard) const {
  return copied_to(device, state_->read({&name, 1}, shard, false));
}

CheckpointTensor Checkpoint::stack(const std::vector<std::string>& names, Device device, const Shard& shard) const {
  return copied_to(device, state_->read(names, shard, true));
}

void Checkpoint::read_into(const std::string& name, const OperandView& to, const Shard& shard) const {
  overwrite(name, read(name, {}, shard), to);
}

void Checkpoint::stack_into(const std::vector<std::string>& names, const OperandView& to, const Shard& shard) const {
  const CheckpointTensor stacked = stack(names, {}, shard);
  overwrite(names.front(), stacked, to);
}

}  // namespace stiletto

#include "stiletto/checkpoint.h"

#include <algorithm>
#include <set>
#include <utility>

#include "files/elements.h"
#include "files/location.h"
#include "files/model_files.h"
#include "files/scaled_weights.h"
#include "quantize/job.h"
#include "runtime/fail.h"
#include "runtime/spelling.h"

namespace stiletto {
namespace {

CheckpointTensor map_tensor(const files::ModelFiles& model, const std::string& name) {
  return files::about(model.folder / model.weights.at(name), [&]() -> CheckpointTensor {
    const files::Archive& shard = model.shard_of(name);
    if (!shard.is_quantized(name)) return shard.map(name);
    const auto quantized = std::make_shared<const Quantized>(shard.read_quantized(name));
    return {*quantized, quantized};
  });
}

// Scales are widened, which is exact, because the kernels read only those in F32 without a pass to decode the weight.
CheckpointTensor with_scales(const CheckpointTensor& codes, const CheckpointTensor& scales, Block block) {
  const DataType type = scales.data.type == DataType::u8 ? DataType::ue8m0 : scales.data.type;
  const TensorView stored = packed_view(scales.data.data, type, quantization::shape_of_scales(codes.data.shape, block));
  const Tensor widened = files::converted(stored, DataType::f32);
  return {{codes.data, widened, block}, std::make_shared<std::pair<CheckpointTensor, Tensor>>(codes, widened)};
}

CheckpointTensor copy_to(Device device, OperandView operand) {
  const auto copies = std::make_shared<std::vector<Tensor>>();
  const auto copy_of = [&](const TensorView& view) {
    const TensorView result = copies->emplace_back(view.type, view.shape, Layout::row_major, device);
    copy(view, result);
    return result;
  };
  operand.data = copy_of(operand.data);
  for (std::optional<TensorView>* part : {&operand.scales, &operand.zero_points, &operand.tensor_scale})
    if (*part) *part = copy_of(**part);
  return {operand, copies};
}

}  // namespace

struct Checkpoint::State {
  explicit State(std::string_view path)
      : model(path, files::Access::copy_on_write),
        scaled(files::about(model.folder, [&] { return files::find_scaled_weights(model); })) {
    std::set<std::string_view> scales;
    for (const auto& [name, weight] : scaled) scales.insert(weight.scales);
    for (const auto& [name, shard] : model.weights)
      if (!scales.contains(name)) names.push_back(name);
  }

  files::ModelFiles model;
  std::map<std::string, files::ScaledWeight> scaled;
  std::vector<std::string> names;
};

Checkpoint::Checkpoint(std::string_view path) : state_(std::make_shared<const State>(path)) {}

const std::vector<std::string>& Checkpoint::names() const { return state_->names; }

const std::string& Checkpoint::config() const { return state_->model.config.text; }

CheckpointTensor Checkpoint::read(const std::string& name, Device device) const {
  const files::ModelFiles& model = state_->model;
  if (!std::ranges::binary_search(names(), name))
    fail(Status::invalid_argument, "{}: there is no tensor {}{}", model.folder.string(), files::in_quotes(name),
         did_you_mean(name, {names().begin(), names().end()}));
  CheckpointTensor tensor = map_tensor(model, name);
  if (const auto weight = state_->scaled.find(name); weight != state_->scaled.end())
    tensor = with_scales(tensor, map_tensor(model, weight->second.scales), weight->second.block);
  return device.is_cuda() ? copy_to(device, tensor) : tensor;
}

}  // namespace stiletto

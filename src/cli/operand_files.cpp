#include "cli/operand_files.h"

#include <cmath>

#include "cli/summary.h"
#include "files/archive.h"
#include "files/location.h"
#include "files/sizes.h"
#include "numeric/scalar.h"
#include "profiler/text.h"
#include "quantize/job.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto::cli {
namespace {

bool is_quantized(const std::string& file) {
  const files::Location location = files::parse_location(file);
  if (location.format != files::FileFormat::safetensors) return false;
  const files::Archive archive = files::open_archive(location.path);
  return files::about(location.path, [&] { return archive.is_quantized(archive.resolve(location.name)); });
}

bool is_vector(const Extents& shape) {
  return shape.rank() < 2 || (shape.rank() == 2 && (shape[0] == 1 || shape[1] == 1));
}

void require_file(const OperandFlags& flags) {
  if (flags.file.empty()) fail(Status::invalid_argument, "{0} is missing; add --{0}=FILE", flags.name);
}

}  // namespace

void OperandFlags::add_to(CommandLine& line, std::string_view shape) {
  line.add_text(name, "FILE", fmt::format("{} or a batch of them; it may come from 'stiletto quantize'", shape), file);
  line.add_type(name + "-type", "Convert it to this type as it is read", type);
  line.add_switch(name + "-transposed", "The file holds its transpose", transposed);
  line.add_text(name + "-scales", "FILE|NUMBER", "A factor for each block", scales);
  line.add(name + "-block", "BLOCK", "tensor, row, column or ROWSxCOLUMNS, of the matrix as the file has it",
           [this](std::string_view text) { block = files::parse_block(text); });
}

TensorView Loader::place(const TensorView& view) {
  const Tensor& placed = tensors_.emplace_back(view.type, view.shape, Layout::row_major, device_);
  copy(view, placed);
  return placed.view();
}

TensorView Loader::tensor(const std::string& file, std::optional<DataType> type) {
  if (!type && files::parse_location(file).is_text()) type = DataType::f32;
  const Tensor read = read_tensor(file, {.type = type, .csv = csv_});
  return tensors_.emplace_back(device_.is_cuda() ? read.to(device_) : read).view();
}

OperandView Loader::quantized(const std::string& file) {
  const Quantized read = read_quantized(file);
  OperandView placed(place(read.data), place(*read.scales), read.block);
  if (read.zero_points) placed.zero_points = place(*read.zero_points);
  if (read.tensor_scale) placed.tensor_scale = place(*read.tensor_scale);
  return placed;
}

void Loader::add_scales(OperandView& operand, const OperandFlags& flags) {
  if (operand.scales)
    fail(Status::invalid_argument, "--{}-scales: {} has its own scales; leave the flag out", flags.name, flags.file);
  TensorView scales;
  if (is_number(flags.scales)) {
    const auto factor = static_cast<float>(profiler::read_number(flags.scales));
    if (std::isinf(factor))
      fail(Status::invalid_argument, "--{}-scales={} would overflow f32; keep it within 3.4e38", flags.name,
           flags.scales);
    scales = place(packed_view(&factor, DataType::f32, {}));
  } else {
    scales = tensor(flags.scales, DataType::f32);
  }
  if (!flags.block && element_count(scales.shape) != 1)
    fail(Status::invalid_argument, "--{0}-scales is {1}; say what shares a scale, such as --{0}-block=row or =128x128",
         flags.name, describe(scales));
  operand.block = flags.block.value_or(Block::per_tensor());

  // Checkpoints store one scale, or one for each row, as a plain list.
  const Extents wanted = quantization::shape_of_scales({operand.data.shape[-2], operand.data.shape[-1]}, operand.block);
  if (is_vector(scales.shape) && is_vector(wanted) && element_count(scales.shape) == element_count(wanted))
    scales = packed_view(scales.data, scales.type, wanted, Layout::row_major, device_);
  if (scales.shape.rank() < 2 || scales.shape[-2] != wanted[0] || scales.shape[-1] != wanted[1])
    fail(Status::invalid_argument, "--{0}-scales is {1}, but {2} has {3} blocks of {4}; change it or --{0}-block",
         flags.name, describe(scales), describe(operand.data), files::format_sizes(wanted),
         files::format_block(operand.block));
  operand.scales = scales;
}

TensorView Loader::image(const OperandFlags& flags, int rank) {
  require_file(flags);
  if (flags.transposed || flags.block || !flags.scales.empty() || (!flags.type && is_quantized(flags.file)))
    fail(Status::invalid_argument,
         "a convolution takes {} as plain values, not transposed or with scales; use --alpha or the epilogue",
         flags.name);
  const TensorView result = tensor(flags.file, flags.type);
  if (result.shape.rank() != rank)
    fail(Status::invalid_argument,
         "--{}={} is {}, but conv{}d needs {} axes; give it those, or choose another operation", flags.name, flags.file,
         describe(result), rank - 2, rank);
  return result;
}

OperandView Loader::operand(const OperandFlags& flags) {
  require_file(flags);
  if (flags.block && flags.scales.empty())
    fail(Status::invalid_argument, "--{0}-block has no scales to describe; add --{0}-scales=FILE", flags.name);
  OperandView result =
      !flags.type && is_quantized(flags.file) ? quantized(flags.file) : OperandView(tensor(flags.file, flags.type));
  if (const int rank = result.data.shape.rank(); rank != 2 && rank != 3)
    fail(Status::invalid_argument, "--{}={} is {}; give a matrix or a batch of them", flags.name, flags.file,
         describe(result.data));
  if (!flags.scales.empty()) add_scales(result, flags);
  return flags.transposed ? result.transposed() : result;
}

}  // namespace stiletto::cli

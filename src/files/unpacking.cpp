#include "files/unpacking.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>

#include "files/elements.h"
#include "quantize/job.h"
#include "runtime/fail.h"
#include "runtime/threads.h"
#include "tensor/views.h"

namespace stiletto::files {
namespace {

using enum DataType;
using std::int64_t;

// A vector is one row.
Extents as_matrices(const Extents& shape) {
  const int rank = shape.rank();
  const Extents leading(std::span(shape.begin(), std::max(rank - 2, 0)));
  return {element_count(leading), rank > 1 ? shape[-2] : 1, rank > 0 ? shape[-1] : 1};
}

TensorView as_matrices(const TensorView& packed) {
  return packed_view(packed.data, packed.type, as_matrices(packed.shape));
}

// The codes in row-major words or bytes. The last of a row may be partly filled.
TensorView codes_in(const TensorView& words, DataType type, int64_t columns) {
  Extents shape = as_matrices(words.shape);
  shape[2] = shape[2] * bits_of(words.type) / bits_of(type);
  TensorView codes = packed_view(words.data, type, shape);
  codes.shape[2] = columns;
  return codes;
}

DataType signed_type(DataType type) { return type == u2 ? s2 : type == u4 ? s4 : s8; }

// From AWQ's [length, N / 8] words to [N, length / 8] of plain ones, in squares of 8 x 8 codes.
Tensor transposed_awq(const TensorView& words) {
  constexpr int nibble_of_row[] = {0, 4, 1, 5, 2, 6, 3, 7};
  constexpr int64_t band = 16;  // A cache line of the words.
  const int64_t length = words.shape[0], width = words.shape[1], pitch = divide_up(length, 8);
  Tensor result(s32, {8 * width, pitch});
  const auto* const from = static_cast<const std::uint32_t*>(words.data);
  auto* const to = static_cast<std::uint32_t*>(result.view().data);
  parallel_for(divide_up(width, band), [=](int64_t task) {
    for (int64_t down = 0; down < pitch; ++down)
      for (int64_t across = task * band; across < std::min(width, (task + 1) * band); ++across) {
        std::uint32_t square[8] = {};
        for (int64_t place = 0; place < 8 && 8 * down + place < length; ++place)
          square[place] = from[(8 * down + place) * width + across];
        for (int row = 0; row < 8; ++row) {
          std::uint32_t word = 0;
          for (int place = 0; place < 8; ++place) word |= (square[place] >> 4 * nibble_of_row[row] & 15) << 4 * place;
          to[(8 * across + row) * pitch + down] = word;
        }
      }
  });
  return result;
}

class Unpacker {
 public:
  Unpacker(const ModelFiles& model, const std::string& name, const ScaledWeight& weight)
      : model_(model),
        weight_(weight),
        scheme_(weight.scheme),
        shape_(as_matrices(weight.shape)),
        blocks_(quantization::shape_of_scales(shape_, scheme_.block)),
        result_{name, weight.shape} {}

  Unpacked unpack() && {
    OperandView& parts = result_.parts;
    parts.data = codes();
    result_.is_mapped = !scheme_.is_transposed();
    result_.owners = {result_.owners.back()};
    parts.scales = scales();
    parts.block = scheme_.block;
    if (!weight_.zero_points.empty()) parts.zero_points = zero_points();
    if (parts.zero_points && scheme_.is_symmetric) {
      check_is_centred(*parts.zero_points);
      parts.zero_points.reset();
    }
    result_.is_offset = has_unsigned_codes() && (!parts.zero_points || parts.zero_points->type == s8);
    if (result_.is_offset) parts.data.type = signed_type(scheme_.type);
    if (!weight_.tensor_scale.empty()) parts.tensor_scale = tensor_scale();
    if (!weight_.groups.empty()) result_.groups = groups();
    return std::move(result_);
  }

 private:
  bool has_unsigned_codes() const { return scheme_.packing == Packing::words || scheme_.is_transposed(); }

  TensorView mapped(const std::string& name) {
    const CheckpointTensor tensor = model_.map(name);
    result_.owners.push_back(tensor.owner);
    return tensor.data;
  }

  TensorView kept(const Tensor& tensor) {
    result_.owners.push_back(std::make_shared<const Tensor>(tensor));
    return tensor;
  }

  TensorView rows_of_awq(const TensorView& words) { return codes_in(kept(transposed_awq(words)), u4, words.shape[0]); }

  TensorView codes() {
    const TensorView stored = mapped(weight_.codes);
    switch (scheme_.packing) {
      case Packing::none: return as_matrices(stored);
      case Packing::fp4_bytes:
      case Packing::fp4_blocks: return packed_view(stored.data, e2m1, shape_);
      case Packing::words: return codes_in(stored, scheme_.type, shape_[2]);
      case Packing::gptq_words: return codes_in(kept(row_major_copy(stored.transposed())), scheme_.type, shape_[2]);
      default: return rows_of_awq(stored);
    }
  }

  TensorView scales() {
    const TensorView stored = mapped(weight_.scales);
    const Layout layout = scheme_.is_transposed() ? Layout::column_major : Layout::row_major;
    const TensorView scales = packed_view(stored.data, stored.type == u8 ? ue8m0 : stored.type, blocks_, layout);
    // A product of two FP8 operands applies only F32 scales, and only to 128 values of K or more. Widening is exact.
    const bool widens = scheme_.type == e4m3 && (scheme_.block.rows > 1 || scheme_.block.columns >= 128);
    return widens ? kept(converted(scales, f32)) : scales;
  }

  TensorView zero_points() {
    const TensorView stored = mapped(weight_.zero_points);
    if (!has_unsigned_codes() || stored.type != s32) return packed_view(stored.data, stored.type, blocks_);
    if (scheme_.packing == Packing::awq_words) return rows_of_awq(stored);
    const int64_t words = divide_up(blocks_[1], 32 / bits_of(scheme_.type));
    const Extents shape = {blocks_[0], blocks_[2], words};
    const Layout layout = scheme_.is_transposed() ? Layout::row_major : Layout::column_major;
    const TensorView along_rows = kept(row_major_copy(packed_view(stored.data, s32, shape, layout)));
    if (scheme_.zero_points_lack_one) {
      // The writers subtract from whole words, so a zero point of 0 has borrowed from its neighbour.
      const std::uint32_t ones = ~0U / ((1U << bits_of(scheme_.type)) - 1);
      for (auto& word : std::span(static_cast<std::uint32_t*>(along_rows.data), element_count(shape))) word += ones;
    }
    return codes_in(along_rows, scheme_.type, blocks_[1]).transposed();
  }

  void check_is_centred(const TensorView& zero_points) const {
    const int middle = has_unsigned_codes() && zero_points.type != s8 ? 1 << (bits_of(scheme_.type) - 1) : 0;
    for (const double zero_point : read_values(zero_points))
      if (zero_point != middle)
        fail(Status::invalid_argument, "{} holds the zero point {}, but a symmetric weight has only {}; check {} in {}",
             in_quotes(weight_.zero_points), zero_point, middle,
             scheme_.is_transposed() ? "sym and checkpoint_format" : "symmetric", config_file);
  }

  TensorView tensor_scale() {
    const std::vector<double> stored = read_values(mapped(weight_.tensor_scale));
    std::vector<double> factors(shape_[0]);
    for (std::size_t entry = 0; entry < factors.size(); ++entry) {
      const double value = stored[entry % stored.size()];
      factors[entry] = scheme_.tensor_scale_divides ? 1 / value : value;
      if (!std::isfinite(static_cast<float>(factors[entry])))
        fail(Status::invalid_argument, "{} holds {}, which leaves no weight finite; quantize the model again",
             in_quotes(weight_.tensor_scale), value);
    }
    const TensorView result = kept(Tensor(f32, {shape_[0], 1, 1}));
    write_values(factors, result);
    return result;
  }

  std::vector<int64_t> groups() {
    const std::vector<double> stored = read_values(mapped(weight_.groups));
    // So compressed-tensors marks groups that were never assigned.
    if (!scheme_.is_transposed() && std::ranges::count(stored, -1) == std::ssize(stored)) return {};
    std::vector<int64_t> groups;
    for (const double group : stored) {
      if (group < 0 || group >= static_cast<double>(blocks_[2]))
        fail(Status::invalid_argument, "{} holds {} at index {}, but {} has only {} groups; fetch the model again",
             in_quotes(weight_.groups), group, groups.size(), in_quotes(weight_.scales), blocks_[2]);
      groups.push_back(static_cast<int64_t>(group));
    }
    return groups;
  }

  const ModelFiles& model_;
  const ScaledWeight& weight_;
  const WeightScheme& scheme_;
  Extents shape_, blocks_;
  Unpacked result_;
};

}  // namespace

Unpacked unpack(const ModelFiles& model, const std::string& name, const ScaledWeight& weight) {
  return Unpacker(model, name, weight).unpack();
}

Unpacked unpack(const ModelFiles& model, const std::string& name) {
  const CheckpointTensor tensor = model.map(name);
  Unpacked result = {.name = name, .shape = tensor.data.shape, .parts = tensor, .owners = {tensor.owner}};
  OperandView& parts = result.parts;
  parts.data = as_matrices(parts.data);
  for (std::optional<TensorView>* part : {&parts.scales, &parts.zero_points, &parts.tensor_scale})
    if (*part) *part = as_matrices(**part);
  return result;
}

}  // namespace stiletto::files

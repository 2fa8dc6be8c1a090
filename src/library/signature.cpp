#include "library/signature.h"

#include <array>
#include <cstdint>
#include <functional>

#include "problem/axes.h"
#include "problem/images.h"

namespace stiletto {
namespace {

int kind_of(const Pieces& pieces) { return (is_planar(pieces) ? 1 : 0) + (has_pointers(pieces) ? 2 : 0); }

// Whatever has no fixed length says its length first, so no two calls give the same bytes.
class Writer {
 public:
  explicit Writer(std::string& bytes) : bytes_(bytes) { bytes_.clear(); }

  template <class Word, class... Values>
  void words(Values... values) {
    const std::array<Word, sizeof...(values)> all = {static_cast<Word>(values)...};
    bytes_.append(reinterpret_cast<const char*>(all.data()), sizeof(all));
  }

  void text(std::string_view letters) {
    words<std::size_t>(letters.size());
    bytes_ += letters;
  }

  void tensor(const TensorView& view) {
    words<int>(view.type, static_cast<int>(layout_of(view)) * 8 + view.shape.rank());
    numbers(view.shape);
  }

  void convolution(ConvKind kind, const ConvWindow& window, const Passed& arguments) {
    const auto& [stride, padding, padding_after, dilation, groups, flips_filter, path] = window;
    words<std::int64_t>(kind, groups, flips_filter, path);
    for (const Extents* setting : {&stride, &padding, &padding_after, &dilation}) {
      words<char>(setting->rank());
      numbers(*setting);
    }
    const auto layout = [&](const TensorView& view) { words<char>(image_layout_of(view)); };
    arguments.for_each_source(layout);
    layout(arguments.d);
  }

  void operand(const OperandView& view) {
    words<char>(view.scales.has_value(), view.zero_points.has_value(), view.tensor_scale.has_value(),
                view.order.has_value(), view.positions.has_value(), view.form.structure, view.form.triangle,
                view.form.conjugated, kind_of(view.pieces));
    if (view.scales) words<std::int64_t>(view.block.rows, view.block.columns);
  }

 private:
  void numbers(const Extents& values) {
    bytes_.append(reinterpret_cast<const char*>(values.begin()), values.rank() * sizeof(std::int64_t));
  }

  std::string& bytes_;
};

}  // namespace

const Signature& signature_of(const Request& request, const Passed& arguments) {
  thread_local Signature signature;
  Writer writer(signature.bytes);
  // Spelled out, so that a new option fails to compile until it is added here.
  const auto& [backend, gpu, sm_limit, pdl, constant_weights, split_k, split_k_slices, tuned, any_m] = request.options;
  const auto& [fast_accumulation, batch_invariant, math, d_form, adds_transpose, grouping, group_multiple,
               expected_rows, conv_kind, window] = request.stated;
  writer.words<int>(backend, gpu, sm_limit, split_k, split_k_slices, arguments.inputs.size(), arguments.output_count());
  writer.words<char>(pdl, constant_weights, tuned, any_m, request.has_product, fast_accumulation, batch_invariant, math,
                     d_form.structure, d_form.triangle, d_form.conjugated, adds_transpose, grouping,
                     arguments.c && arguments.beta != 0.0, arguments.groups.has_value(), arguments.gather.has_value(),
                     arguments.scatter.has_value(), kind_of(arguments.c_pieces), kind_of(arguments.d_pieces),
                     conv_kind.has_value());
  writer.words<std::int64_t>(group_multiple, expected_rows);
  writer.text(request.epilogue);
  writer.operand(arguments.a);
  writer.operand(arguments.b);
  for (const auto& [name, input] : arguments.inputs) {
    writer.text(name);
    writer.words<char>(input.index());
  }
  arguments.for_each_source([&](const TensorView& view) { writer.tensor(view); });
  for (std::size_t output = 0; output < arguments.output_count(); ++output) writer.tensor(arguments.output(output));
  if (conv_kind) writer.convolution(*conv_kind, window, arguments);
  signature.hash = std::hash<std::string>()(signature.bytes);
  return signature;
}

Signature signature_of(const Request& request, std::span<const GemmArguments> products) {
  Signature signature;
  Writer writer(signature.bytes);
  for (const GemmArguments& product : products) writer.text(signature_of(request, product).bytes);
  signature.hash = std::hash<std::string>()(signature.bytes);
  return signature;
}

}  // namespace stiletto

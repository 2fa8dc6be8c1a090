// The bytes by which a warm call finds what the first one prepared.
#include <cstdint>
#include <cstring>

#include "call.h"

namespace stiletto::python {
namespace {

class Key {
 public:
  explicit Key(fmt::memory_buffer& bytes) : bytes_(bytes) {}

  template <class... Numbers>
  void add_numbers(Numbers... numbers) {
    const std::int64_t words[] = {static_cast<std::int64_t>(numbers)...};
    append(words, sizeof(words));
  }

  // Each fits a byte. The shorter a key is, the sooner it is hashed.
  template <class... Numbers>
  void add_small_numbers(Numbers... numbers) {
    const char bytes[] = {static_cast<char>(numbers)...};
    append(bytes, sizeof(bytes));
  }

  void add(std::string_view text) {
    add_numbers(text.size());
    if (!text.empty()) append(text.data(), text.size());
  }

  // The alignment decides the plan, and with it the workspace.
  void add(const Array& array) {
    add_small_numbers(array.type, reinterpret_cast<std::uintptr_t>(array.data) % 16, array.rank(),
                      array.is_planar ? reinterpret_cast<std::uintptr_t>(array.imaginary) % 16 : 16);
    for (const auto [length, stride] : array.axes) add_numbers(length, stride);
  }

  void add(const std::optional<Array>& array) {
    add_small_numbers(array.has_value());
    if (array) add(*array);
  }

  void add(const ArrayOperand& operand) {
    add(operand.data);
    add_small_numbers(operand.form.structure, operand.form.triangle, operand.form.conjugated, operand.sparse_axis,
                      operand.scales.has_value());
    if (operand.positions) {
      add(*operand.positions);
      add_numbers(operand.sparse_length);
    }
    if (!operand.scales) return;
    add(*operand.scales);
    add_numbers(operand.block.rows, operand.block.columns);
    add(operand.zero_points);
    add(operand.tensor_scale);
    add(operand.order);
  }

  void add(const CallGroups& groups) {
    add_numbers(groups.kind, groups.multiple, groups.expected_rows, groups.scatter_rows.value_or(-1));
    add(groups.table);
    add(groups.gather);
    add(groups.scatter);
  }

  void add(const CallConvolution& convolution) {
    const auto& [kind, x, w, window] = convolution.geometry;
    add_numbers(kind, window.groups, window.flips_filter, window.path, convolution.has_channels_last, x.rank());
    for (const Extents* numbers : {&x, &w, &window.stride, &window.padding, &window.padding_after, &window.dilation})
      append(numbers->begin(), numbers->rank() * sizeof(std::int64_t));
  }

 private:
  void append(const void* data, std::size_t size) {
    bytes_.resize(bytes_.size() + size);
    std::memcpy(bytes_.end() - size, data, size);
  }

  fmt::memory_buffer& bytes_;
};

}  // namespace

void Call::write_key(fmt::memory_buffer& bytes) const {
  Key key(bytes);
  key.add_numbers(reinterpret_cast<std::uintptr_t>(exchange.framework().ptr()), options.gpu, options.sm_limit,
                  options.split_k_slices, inputs.size());
  key.add_small_numbers(exchange.device().kind, has_product, out_type ? static_cast<int>(*out_type) : -1,
                        stated.fast_accumulation, stated.batch_invariant, options.backend, options.pdl,
                        options.constant_weights, options.split_k, options.tuned, options.any_m);
  // The plan leaves out the work that such numbers make needless.
  key.add_small_numbers(beta == 0.0, alpha == 1.0, alpha.imag() == 0, beta.imag() == 0, stated.math,
                        stated.d_form.structure, stated.d_form.triangle, stated.adds_transpose, groups.has_value(),
                        convolution.has_value());
  if (groups) key.add(*groups);
  if (convolution) key.add(*convolution);
  key.add(epilogue);
  key.add(a);
  key.add(b);
  key.add(c);
  for (const Input& input : inputs) {
    key.add(input.name);
    key.add_small_numbers(input.value.index());
    if (const auto* array = std::get_if<Array>(&input.value)) key.add(*array);
  }
  for (const auto& [object, arrays] : destinations) {
    key.add_small_numbers(object.is_valid());
    key.add(arrays);
  }
}

}  // namespace stiletto::python

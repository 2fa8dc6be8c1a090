// The arguments of `matmul` or `apply`, and their way from NumPy's shapes to the library's.
#pragma once

#include <fmt/format.h>

#include <complex>
#include <string>
#include <variant>

#include "batches.h"
#include "convolution.h"
#include "exchange.h"
#include "groups.h"
#include "problem/inference.h"
#include "problem/slots.h"
#include "stiletto/planning.h"

namespace stiletto::python {

// What the epilogue does with an input, which decides what its axes mean.
enum class Use { value, table, index };

struct Call {
  struct Input {
    nb::object key;  // Owns the name.
    std::string_view name;
    std::variant<double, Array> value;
  };

  // Whether there is a product, and then the arguments of stiletto.matmul in their order.
  explicit Call(const nb::tuple& arguments);

  // Calls with equal keys differ only in their addresses and numbers.
  void write_key(fmt::memory_buffer& bytes) const;

  // Gives 1-D operands their other axis, and everything that broadcasts against their product too. Sets `batch`.
  void align(std::span<const Use> uses);

  // Whether a batch of A's with one B can be a single matrix, which reads B once. It asks only the strides.
  bool can_fold_batch_into_rows();
  void fold_batch_into_rows();

  std::vector<Array*> arrays();
  Batches batches();
  GemmArguments arguments(const Batches& batches, std::int64_t launch) const;

  // The address or the number for each slot of the call's problem. Neither aligning nor folding changes them.
  std::vector<stiletto::Bindings::Input> contents(std::span<const Slot> slots) const;

  Exchange exchange;
  bool has_product = true;
  ArrayOperand a, b;
  std::optional<Array> c;
  std::complex<double> alpha = 1, beta = 0;
  std::string_view epilogue;
  std::vector<Input> inputs;
  std::optional<DataType> out_type;
  Stated stated;
  std::optional<CallGroups> groups;
  std::optional<CallConvolution> convolution;
  PlanOptions options;

  // One for each entry of `out`; `object` is null where that is None.
  struct Destination {
    nb::handle object;
    ArrayOperand arrays;
  };
  std::vector<Destination> destinations;

  // Set by `align`.
  Shape batch;
  bool lacks_rows = false, lacks_columns = false;

  std::vector<Array> outputs;  // Each has both axes of a matrix, or all of an image.

 private:
  void read_inputs(nb::handle mapping);
  void read_destinations(nb::handle out);
  void read_forms(nb::handle forms);
  Shape batch_and_rows() const;
};

}  // namespace stiletto::python

// The one-line calls: each finds the Operation for its arguments, and runs it.
#include "library/calls.h"

#include <memory>
#include <utility>

#include "library/operation_state.h"
#include "library/product_list.h"
#include "library/request.h"
#include "library/signature.h"
#include "runtime/fail.h"
#include "runtime/recent.h"
#include "stiletto/conv.h"

namespace stiletto {
namespace {

void run(const OneLineCall& call, Stream stream) {
  constexpr int remembered_requests = 256;
  // Never destroyed, because other threads may still multiply while the process exits.
  static auto* const operations = new Recent<Signature, Operation>(remembered_requests);
  const Operation operation = operations->get(signature_of(call.request, call.arguments), [&] {
    return Operation(problem_of(call.request, call.arguments), call.request.options);
  });
  Operation::State::of(operation).run(call.arguments, stream);
}

void check_left_alone(const GemmOptions& options) {
  const auto is_set = [](const Pieces& pieces) { return is_planar(pieces) || has_pointers(pieces); };
  const std::pair<const char*, bool> fields[] = {{"c", options.c.has_value()},
                                                 {"alpha", options.alpha != 1.0},
                                                 {"beta", options.beta != 0.0},
                                                 {"inputs", !options.inputs.empty()},
                                                 {"extra_outputs", !options.extra_outputs.empty()},
                                                 {"groups", options.groups.has_value()},
                                                 {"gather", options.gather.has_value()},
                                                 {"scatter", options.scatter.has_value()},
                                                 {"c_pieces", is_set(options.c_pieces)},
                                                 {"d_pieces", is_set(options.d_pieces)}};
  for (const auto& [name, is_given] : fields)
    if (is_given)
      fail(Status::invalid_argument, "gemm: options.{} is set, but each product of a list has its own; set it there",
           name);
}

}  // namespace

void run_products(const Request& request, std::span<const GemmArguments> products, Stream stream) {
  if (products.empty()) return;
  constexpr int remembered_lists = 32;
  static auto* const lists = new Recent<Signature, std::shared_ptr<const ProductList>>(remembered_lists);
  const auto list = lists->get(signature_of(request, products),
                               [&] { return std::make_shared<const ProductList>(request, products); });
  list->run(products, stream);
}

void gemm(const OperandView& a, const OperandView& b, const TensorView& d, const GemmOptions& options) {
  run({a, b, d, options}, options.stream);
}

void gemm(std::span<const GemmArguments> products, const GemmOptions& options) {
  check_left_alone(options);
  if (!products.empty()) run_products(request_for(options, products.front().d.device), products, options.stream);
}

void conv(ConvKind kind, const OperandView& a, const OperandView& b, const TensorView& d, const ConvWindow& window,
          const GemmOptions& options) {
  OneLineCall call(a, b, d, options);
  call.request.stated.conv_kind = kind;
  call.request.stated.window = window;
  run(call, options.stream);
}

void apply(std::string_view epilogue, const Inputs& inputs, const std::vector<TensorView>& outputs,
           const ApplyOptions& options) {
  run({epilogue, inputs, outputs, options}, options.stream);
}

}  // namespace stiletto

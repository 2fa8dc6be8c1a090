// prune, compress and decompress. The library gives their results in memory of its own, from where they are copied
// into the arrays that Python has allocated.
#include "stiletto/sparse.h"

#include <array>
#include <tuple>
#include <vector>

#include "batches.h"
#include "exchange.h"
#include "values.h"

namespace stiletto::python {
namespace {

// Calls `work` with views of the arrays, which have the same batch axes, once the caller's stream is idle.
template <std::size_t Count, class Work>
void with_views(Exchange& exchange, std::array<Array, Count> arrays, const Work& work) {
  Shape batch;
  std::vector<Array*> all;
  for (Array& array : arrays) widen_batch(batch, *all.emplace_back(&array));
  const Batches batches(batch, all);
  exchange.run([&](Stream stream) {
    synchronize(exchange.device(), stream);
    for (std::int64_t launch = 0; launch < batches.launches(); ++launch)
      std::apply([&](const auto&... each) { work(batches.view(each, launch)...); }, arrays);
  });
}

Array values_of(Exchange& exchange, nb::handle object, std::string_view name, Access access, nb::handle dtype) {
  Array array = exchange.array(object, {name}, access);
  array.type = element_type_of(array, dtype);
  return array;
}

void prune_into(nb::handle x, nb::handle out, nb::handle dtype) {
  Exchange exchange;
  const std::array arrays{values_of(exchange, x, "x", Access::read, dtype),
                          values_of(exchange, out, "out", Access::fill, dtype)};
  with_views(exchange, arrays, [](const TensorView& from, const TensorView& to) { copy(prune(from), to); });
}

void compress_into(nb::handle x, nb::handle values, nb::handle positions, nb::handle dtype) {
  Exchange exchange;
  const std::array arrays{values_of(exchange, x, "x", Access::read, dtype),
                          values_of(exchange, values, "values", Access::fill, dtype),
                          exchange.array(positions, {"positions"}, Access::fill)};
  with_views(exchange, arrays, [](const TensorView& from, const TensorView& kept, const TensorView& places) {
    const Sparse sparse = compress(from);
    copy(sparse.data, kept);
    copy(sparse.positions.value(), places);
  });
}

void decompress_into(nb::handle values, nb::handle positions, nb::handle out, nb::handle dtype) {
  Exchange exchange;
  const std::array arrays{values_of(exchange, values, "values", Access::read, dtype),
                          exchange.array(positions, {"positions"}, Access::read),
                          values_of(exchange, out, "out", Access::fill, dtype)};
  with_views(exchange, arrays, [](const TensorView& kept, const TensorView& places, const TensorView& to) {
    const Sparse sparse(to.type, to.shape, to.device);
    copy(kept, sparse.data);
    copy(places, sparse.positions.value());
    copy(sparse.decompress(), to);
  });
}

const Bindings sparse_bindings([](nb::module_& module) {
  module.def("prune", prune_into);
  module.def("compress", compress_into);
  module.def("decompress", decompress_into);
});

}  // namespace
}  // namespace stiletto::python

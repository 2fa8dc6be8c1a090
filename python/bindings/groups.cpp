#include "groups.h"

#include <string_view>
#include <utility>

#include "batches.h"
#include "stiletto/gemm.h"
#include "values.h"

namespace stiletto::python {
namespace {

constexpr std::pair<std::string_view, Grouping> kinds[] = {
    {"offsets", Grouping::row_ends}, {"labels", Grouping::row_labels}, {"counts", Grouping::row_counts}};

Array array_of_rank(Exchange& exchange, nb::handle object, std::string_view name, int rank,
                    Access access = Access::read) {
  Array array = exchange.array(object, {name}, access);
  if (array.rank() != rank)
    fail(Status::invalid_argument, "{} has shape {}; pass a {}", name, to_string(array.shape()),
         rank == 1 ? "vector" : "matrix");
  return array;
}

Array indices_of(Exchange& exchange, nb::handle object, std::string_view name) {
  Array array = array_of_rank(exchange, object, name, 1);
  if (array.type != DataType::s32 && array.type != DataType::s64)
    fail_type("{} has type {}; pass int32 or int64", name, name_of(array.type));
  return array;
}

void combine_into(nb::handle values, nb::handle weights, nb::handle rows, nb::handle out, bool is_new) {
  Exchange exchange;
  const Batches whole({}, {});
  const auto matrix = [&](nb::handle object, std::string_view name, Access access) {
    return whole.view(array_of_rank(exchange, object, name, 2, access), 0);
  };
  const TensorView from = matrix(values, "values", Access::read), factors = matrix(weights, "weights", Access::read);
  const auto indices = rows.is_none() ? std::nullopt : std::optional(matrix(rows, "rows", Access::read));
  const TensorView to = matrix(out, "out", is_new ? Access::fill : Access::write);
  exchange.run([&](Stream stream) { combine(from, factors, indices, to, stream); });
}

const Bindings group_bindings([](nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("combine", combine_into, any, any, any, any, any);
});

}  // namespace

CallGroups::CallGroups(Exchange& exchange, nb::handle arguments, const Array& b) {
  Entries entries(arguments, 7);
  const nb::handle name = entries.take();
  kind = choice_of(name, "the kind of groups", kinds);
  if (kind == Grouping::row_ends && b.rank() == 2) kind = Grouping::depth_ends;
  table = indices_of(exchange, entries.take(), text_of(name, "the kind of groups"));
  multiple = count_of(entries.take(), "group_multiple", 1);
  expected_rows = count_of(entries.take(), "expected_rows");
  if (const nb::handle given = entries.take(); !given.is_none()) gather = indices_of(exchange, given, "gather");
  if (const nb::handle given = entries.take(); !given.is_none()) scatter = indices_of(exchange, given, "scatter");
  if (const nb::handle given = entries.take(); !given.is_none()) scatter_rows = count_of(given, "scatter_rows");
  if ((gather || scatter) && (kind == Grouping::row_counts || kind == Grouping::depth_ends))
    fail(Status::invalid_argument, "{} is given beside {}; it needs labels, or offsets and a b of (groups, k, n)",
         gather ? "gather" : "scatter", kind == Grouping::row_counts ? "counts" : "groups along k");
}

std::int64_t CallGroups::count(const Array& a, const Array& b) const {
  const std::int64_t count = (kind == Grouping::row_labels ? b.axis(-3) : table.axis(-1)).length;
  const auto has_entry_for_each = [&](const Array& array) {
    return array.rank() == 3 && array.axis(-3).length == count;
  };
  const bool a_fits = kind == Grouping::row_counts ? has_entry_for_each(a) : a.rank() == 2;
  const bool b_fits = has_entry_for_each(b) || (b.rank() == 2 && kind != Grouping::row_labels);
  if (a_fits && b_fits) {
    const Array& rows = gather ? *gather : a;
    if (kind == Grouping::row_labels && table.axes[0].length != rows.axes[0].length)
      fail(Status::invalid_argument, "labels has shape {}, but {} has shape {}; pass a label for each row",
           to_string(table.shape()), rows.label.text(), to_string(rows.shape()));
    return count;
  }
  fail(Status::invalid_argument, "a has shape {}, b has shape {} and {} has shape {}; pass {}", to_string(a.shape()),
       to_string(b.shape()), table.label.text(), to_string(table.shape()),
       kind == Grouping::row_labels   ? "(m, k), (groups, k, n) and (m,)"
       : kind == Grouping::row_counts ? "(groups, m, k), (groups, k, n) and (groups,)"
                                      : "(m, k), (groups, k, n) and (groups,), or a b of (k, n) for groups along k");
}

}  // namespace stiletto::python

#include "gpu/standalone/tensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "gpu/kernels/standalone/arguments.cuh"
#include "gpu/node_source.h"

namespace stiletto::gpu::standalone {
namespace {

using Kind = Parameter::Kind;
using Position = Statements::Position;

// The template arguments of load_packet and store_packet.
std::string access_text(const Storage& storage, epilogue::Shape shape, int count) {
  const int bits = bits_of(storage.type);
  std::int64_t unit_bits = std::gcd(8 * std::min(storage.alignment, 16), count * bits);
  for (const std::int64_t stride : {storage.batch_stride, shape.rows > 1 ? storage.row_stride : 0})
    unit_bits = std::gcd(unit_bits, stride % 128 * bits);
  const std::int64_t unit = count > 1 && storage.column_stride == 1 ? unit_bits / 8 : 0;
  return fmt::format("{}, Access{{{}, {}, {}}}", format_name(storage.type), count, unit,
                     unit > 0 && shape.columns % count != 0);
}

}  // namespace

std::string Tensors::load(int input, const Element& element) {
  const EpilogueInput& declared = pass_.graph.inputs[input];
  if (declared.shape == InputShape::value)
    return argument(Kind::value, input) + (pass_.graph.precision == DataType::f64 ? ".value_in_f64" : ".value");
  const std::string line = define_line(line_at(Kind::input, input, element.row, width(declared.columns)));
  return statements_.define("Real",
                            decode(input, line, element.column, pass_.inputs[input].storage.column_stride == 1));
}

std::string Tensors::look_up(const epilogue::Lookup& lookup, const Element& element) {
  const std::string row = load_integer(lookup.index, element.row);
  const std::string exists = statements_.define(
      "bool", fmt::format("u64({}) < u64({}.integer)", row, argument(Kind::table_rows, lookup.table)), Position::loads);
  const std::string line = line_at(Kind::input, lookup.table, row,
                                   fmt::format("{} ? {} : 0", exists, width(pass_.graph.inputs[lookup.table].columns)));
  return statements_.define("Real", fmt::format("{} ? {} : __uint_as_float(0x7fffffff)", exists,
                                                decode(lookup.table, line, element.column, false)));
}

std::string Tensors::load_integer(int input, const std::string& row) {
  if (pass_.graph.inputs[input].shape == InputShape::value) return argument(Kind::whole_value, input) + ".integer";
  return statements_.define(
      "i64",
      fmt::format("load_integer<{0}>({1}.data(), {1}.index(0, true))", format_name(pass_.inputs[input].storage.type),
                  statements_.define("auto", line_at(Kind::input, input, row, "1"), Position::addresses)),
      Position::loads);
}

std::string Tensors::store(int output, const Element& first, std::span<const std::string> values) {
  const epilogue::Shape shape = pass_.graph.shapes[pass_.graph.outputs[output].node];
  const auto& [place, storage] = pass_.outputs[output];
  const bool scatters = pass_.groups && pass_.groups->scatter && place.kind == Place::Kind::output && shape.rows != 1;
  // A block has waited for the previous kernel before it knows a row of a group, so this may count as an address.
  const std::string row =
      scatters ? statements_.define("i64", fmt::format("row_at(arguments.groups.scatter, {})", first.row),
                                    Position::addresses)
               : first.row;
  const std::string access = access_text(storage, shape, static_cast<int>(values.size()));
  const std::string operands =
      fmt::format("{}, Column({}), {}encode_values<{}>({{{}}})",
                  define_line(line_at(Kind::output, output, row, width(shape.columns))), first.column.text(),
                  scope_of(pass_.graph.precision), format_name(storage.type), fmt::join(values, ", "));
  if (const std::optional<std::string> triangle = triangle_of(output))
    return fmt::format("{}::store<{}>({}, {});", *triangle, access, row, operands);
  return fmt::format("{}store_packet<{}>({});", scatters ? fmt::format("if ({} >= 0) ", row) : "", access, operands);
}

// What passes through the workspace may be the parts of complex numbers, whose diagonal lies elsewhere.
std::optional<std::string> Tensors::triangle_of(int output) const {
  if (!pass_.written || pass_.outputs[output].place.kind != Place::Kind::output) return std::nullopt;
  return fmt::format("WrittenTriangle<{}, {}>", pass_.written->triangle == Triangle::lower,
                     pass_.written->column_shift);
}

std::string Tensors::width(std::int64_t columns) const {
  return columns == columns_ && columns > 1 ? "Column(arguments.columns)" : fmt::format("Column({})", columns);
}

std::string Tensors::argument(Kind kind, int index) {
  const auto position = std::ranges::find(parameters_, Parameter{kind, index}) - parameters_.begin();
  if (position == std::ssize(parameters_)) parameters_.push_back({kind, index});
  return fmt::format("arguments.at[{}]", position);
}

std::string Tensors::line_at(Kind kind, int index, const std::string& row, const std::string& width) {
  const DataType type = (kind == Kind::output ? pass_.outputs : pass_.inputs)[index].storage.type;
  return fmt::format("Line<{}, Column>({}.tensor, team.batch, {}, {})", bits_of(type), argument(kind, index), row,
                     width);
}

// While registers last, an address is ready before the previous kernel ends.
std::string Tensors::define_line(const std::string& line) {
  const std::string pinned = line + ".pinned()";
  const bool is_early = statements_.find(pinned) != nullptr || statements_.take_early_registers(2);
  return is_early ? statements_.define("auto", pinned, Position::addresses) : line;
}

// Loads the whole packet that holds the column, which its neighbours then find.
std::string Tensors::decode(int input, const std::string& line, const Column& column, bool may_prefetch) {
  const EpilogueInput& declared = pass_.graph.inputs[input];
  const Storage& storage = pass_.inputs[input].storage;
  const auto most = std::bit_ceil(static_cast<std::uint64_t>(declared.columns));
  const int count = static_cast<int>(std::min<std::uint64_t>(column.aligned_count(), most));
  const std::int64_t place = column.offset % count;
  const std::string first = (column + -place).text();
  const std::string load = fmt::format("load_packet<{}>({}, Column({}))",
                                       access_text(storage, {declared.rows, declared.columns}, count), line, first);
  // While registers last, loads are all in flight before the first store or barrier.
  const bool is_early = statements_.find(load) == nullptr &&
                        statements_.take_early_registers(divide_up(count * bits_of(storage.type), 32));
  if (is_early && may_prefetch) statements_.add_to_head_start(fmt::format("{}.prefetch({});", line, first));
  return fmt::format("{}decode<{}>({}.code({}))", scope_of(pass_.graph.precision), format_name(storage.type),
                     statements_.define("auto", load, is_early ? Position::loads : Position::next), place);
}

}  // namespace stiletto::gpu::standalone

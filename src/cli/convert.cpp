#include <algorithm>
#include <cmath>

#include "cli/command_line.h"
#include "cli/rewrite.h"
#include "cli/summary.h"
#include "files/elements.h"
#include "files/location.h"
#include "numeric/scalar.h"
#include "numeric/types.h"
#include "profiler/reports/table.h"
#include "profiler/text.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto::cli {
namespace {

constexpr std::string_view introduction = R"(Usage: stiletto convert --to=TYPE VALUE...
       stiletto convert FILE [--to=TYPE] [--output=FILE]

Shows each value rounded to a type, with its code and its error. Or converts a file, and dequantizes what is quantized.
From one .safetensors file to another, with no tensor named, every real float is converted and the rest is copied.
MODE is nearest_even, toward_zero, toward_positive, toward_negative, half_ulp_truncate, half_ulp_in_place or stochastic.
)";

struct Request {
  std::optional<DataType> to;
  ConversionOptions conversion;
  ReadOptions reading;
  std::string output;
  bool transpose = false;
  Layout layout = Layout::row_major;
};

std::optional<Words> parse(const Words& words, Request& request) {
  ConversionOptions& conversion = request.conversion;
  CommandLine line(introduction);
  line.add_type("to", "The new type; by default a file keeps its own", request.to);
  line.add_type("from", "Read as this type first, which an untyped .npy file needs", request.reading.type);
  line.add_text("output", "FILE", "By default the values are printed as CSV", request.output);
  line.add("rounding", "MODE", "nearest_even by default, but toward_positive into ue8m0",
           [&](std::string_view text) { conversion.rounding = parse_rounding(text); });
  line.add_switch("saturate", "Clamp to the finite range; on by default for integers and floats of up to 8 bits",
                  conversion.saturate);
  line.add("seed", "NUMBER", "Of stochastic rounding; 0 by default",
           [&](std::string_view text) { conversion.seed = profiler::read_integer(text, 0); });
  line.add_switch("transpose", "Swap the last two axes", request.transpose);
  line.add("layout", "row|column", "The order of a matrix in the .npy file; row by default",
           [&](std::string_view text) { request.layout = parse_layout(text); });
  line.add_csv_flags(request.reading.csv);
  return line.parse(words);
}

std::string code_text(const Scalar& value) {
  const int digits = divide_up(format_of(value.type).bits, 4);
  const auto hexadecimal = [digits](u64 code) { return fmt::format("0x{:0{}x}", code, digits); };
  return hexadecimal(value.code) + (is_complex(value.type) ? "," + hexadecimal(value.imaginary_code) : "");
}

std::string difference_text(double exact, double rounded) {
  if (exact == rounded || (std::isnan(exact) && std::isnan(rounded))) return "+0";
  return std::isnan(exact) || std::isnan(rounded) ? "nan" : fmt::format("{:+.6g}", rounded - exact);
}

using Row = std::vector<profiler::TableCell>;

Row row_for(std::string_view text, std::int64_t index, const Request& request) {
  const std::optional<DataType> from = request.reading.type;
  const Scalar exact = parse_scalar(text, from.value_or(DataType::cf64));
  // Text is rounded straight to the new type: by way of a double it would be rounded twice.
  const Scalar rounded = from ? stiletto::convert(exact, *request.to, request.conversion, index)
                              : parse_scalar(text, *request.to, request.conversion, index);
  std::string error = difference_text(exact.real(), rounded.real());
  if (is_complex(rounded.type)) error += difference_text(exact.imaginary(), rounded.imaginary()) + "i";
  return {{"value", from ? to_string(exact) : std::string(text)},
          {name_of(*request.to), to_string(rounded)},
          {"code", code_text(rounded)},
          {"error", error}};
}

void show_values(const Words& values, const Request& request) {
  if (!request.to) fail(Status::invalid_argument, "the type is missing; add --to=TYPE, such as --to=e4m3");
  if (!request.output.empty() || request.transpose || request.layout != Layout::row_major)
    fail(Status::invalid_argument, "--output, --transpose and --layout are for files; leave them out");
  check_csv_flags(request.reading.csv, {});

  std::vector<Row> rows;
  profiler::TableLayout layout;
  for (const std::string_view text : values) layout.fit(rows.emplace_back(row_for(text, std::ssize(rows), request)));
  std::string table = layout.titles(rows.front());
  for (const Row& row : rows) table += layout.line(row);
  profiler::show(table);
}

Tensor arranged(const Tensor& tensor, const Request& request) {
  if (!request.transpose && request.layout == Layout::row_major) return tensor;
  const int rank = tensor.view().shape.rank();
  if (rank < 2 || (rank > 2 && request.layout != Layout::row_major))
    fail(Status::invalid_argument, "{} is not a matrix; leave out --{}", describe(tensor),
         rank < 2 && request.transpose ? "transpose" : "layout");
  const TensorView view = request.transpose ? tensor.view().transposed() : tensor.view();
  Tensor result(view.type, view.shape, request.layout);
  copy(view, result);
  return result;
}

void convert_file(std::string_view input, const Request& request) {
  const bool writes_npy =
      !request.output.empty() && files::parse_location(request.output).format == files::FileFormat::npy;
  if (request.layout != Layout::row_major && (request.layout != Layout::column_major || !writes_npy))
    fail(Status::invalid_argument,
         "--layout={}: files are row-major, and only .npy can also be column-major; use those",
         name_of(request.layout));
  const bool rounds_text = files::parse_location(input).is_text() && !request.reading.type;

  const auto change = [&](const Tensor& source) -> Rewritten {
    const DataType to = request.to.value_or(source.view().type);
    const Tensor rounded = rounds_text ? read_tensor(input, {to, request.conversion, request.reading.csv})
                                       : files::converted(source, to, request.conversion);
    const Tensor result = arranged(rounded, request);
    return {result, fmt::format("{} from {}; {}", describe(result), name_of(source.view().type),
                                measure_error(source, rounded).describe())};
  };
  const auto is_wanted = [](const files::Archive& archive, const std::string& name) {
    const std::optional<DataType> type = archive.type_of(name);
    return archive.is_quantized(name) || (type && format_of(*type).is_float() && !is_complex(*type));
  };
  rewrite({std::string(input), request.output, request.reading, change, is_wanted});
}

}  // namespace

ExitStatus convert(const Words& words) {
  Request request;
  const std::optional<Words> given = parse(words, request);
  if (!given) return ExitStatus::success;
  if (given->empty()) fail(Status::invalid_argument, "there is nothing to convert; give values or a file");
  if (request.conversion.seed != 0 && request.conversion.rounding != Rounding::stochastic)
    fail(Status::invalid_argument, "--seed has no effect; add --rounding=stochastic, or leave it out");
  if (!request.to && (request.conversion.rounding || request.conversion.saturate))
    fail(Status::invalid_argument, "--rounding and --saturate act on the way into a new type; add --to=TYPE");
  for (const std::string_view word : *given)
    if (!is_number(word) && !files::as_location(word))
      fail(Status::invalid_argument, "'{}' is neither a number, such as -0.3, nor a file that ends in one of {}", word,
           files::known_extensions);

  if (std::ranges::all_of(*given, is_number)) {
    show_values(*given, request);
  } else if (given->size() == 1) {
    convert_file(given->front(), request);
  } else {
    fail(Status::invalid_argument, "'{}' is one word too many; give values or one file, and --output=FILE to write one",
         (*given)[1]);
  }
  return ExitStatus::success;
}

}  // namespace stiletto::cli

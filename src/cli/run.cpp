#include <algorithm>
#include <map>

#include "cli/command_line.h"
#include "cli/operand_files.h"
#include "cli/summary.h"
#include "files/csv.h"
#include "files/location.h"
#include "library/backend.h"
#include "numeric/scalar.h"
#include "profiler/text.h"
#include "runtime/fail.h"
#include "stiletto/gemm.h"
#include "tensor/views.h"

namespace stiletto::cli {
namespace {

constexpr std::string_view introduction = R"(Usage: stiletto run gemm --a=FILE --b=FILE [--output=FILE]

Computes D = epilogue(alpha * A * B + beta * C). A linear layer's weights are stored as [N, K]: add --b-transposed.
)";

struct Request {
  OperandFlags a = {"a"}, b = {"b"};
  std::string c, epilogue, output;
  std::optional<DataType> c_type, input_type, output_type;
  double alpha = 1;
  std::optional<double> beta;
  std::map<std::string, std::string> inputs;
  Backend backend = Backend::automatic;
  CsvOptions csv;
};

void read_input(std::string_view text, Request& request) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos)
    fail(Status::invalid_argument, "write NAME=FILE or NAME=NUMBER, as in --input=bias=bias.npy");
  if (!request.inputs.emplace(text.substr(0, equals), text.substr(equals + 1)).second)
    fail(Status::invalid_argument, "the input '{}' is given twice; leave one out", text.substr(0, equals));
}

std::optional<Words> parse(const Words& words, Request& request) {
  CommandLine line(introduction);
  request.a.add_to(line, "[M, K]");
  request.b.add_to(line, "[K, N]");
  line.add_text("c", "FILE", "[M, N] or a batch of them", request.c);
  line.add_type("c-type", "Convert it to this type as it is read", request.c_type);
  line.add("alpha", "NUMBER", "1 by default",
           [&](std::string_view text) { request.alpha = profiler::read_number(text); });
  line.add("beta", "NUMBER", "Needed with --c",
           [&](std::string_view text) { request.beta = profiler::read_number(text); });
  line.add_text("epilogue", "TEXT", "Such as 'gelu_tanh(acc + bias)'", request.epilogue);
  line.add("input", "NAME=FILE|NUMBER", "An input of the epilogue; one flag for each",
           [&](std::string_view text) { read_input(text, request); });
  line.allow_repeats();
  line.add_type("input-type", "Convert those files to this type as they are read", request.input_type);
  line.add_text("output", "FILE", "By default D is printed as CSV", request.output);
  line.add_type("output-type", "By default A's type, or bf16 if that is narrower", request.output_type);
  line.add("backend", "NAME", "auto, cuda, cpu or reference",
           [&](std::string_view text) { request.backend = profiler::read_backend(text); });
  line.add_csv_flags(request.csv);
  return line.parse(words);
}

// Everything that can be checked before a file is read.
void check(const Words& operation, const Request& request) {
  if (operation.empty()) fail(Status::invalid_argument, "the operation is missing; write 'stiletto run gemm ...'");
  profiler::read_choice(operation.front(), {"gemm"});
  if (operation.size() > 1)
    fail(Status::invalid_argument, "'{}' is not a flag; write --name=value, as in --a=FILE", operation[1]);
  if (!request.c.empty() && !request.beta)
    fail(Status::invalid_argument, "--c has no effect while beta is 0; add --beta=1");
  if (request.c.empty() && request.beta.value_or(0) != 0)
    fail(Status::invalid_argument, "--beta={} has nothing to multiply; add --c=FILE", *request.beta);
  if (request.c.empty() && request.c_type)
    fail(Status::invalid_argument, "--c-type has nothing to convert; add --c=FILE");
  const auto is_file = [](const auto& input) { return !is_number(input.second); };
  if (request.input_type && std::ranges::none_of(request.inputs, is_file))
    fail(Status::invalid_argument, "--input-type has nothing to convert; add --input=NAME=FILE");
  std::vector<std::string> sources = {request.a.file, request.a.scales, request.b.file, request.b.scales, request.c};
  for (const auto& [name, text] : request.inputs) sources.push_back(text);
  check_csv_flags(request.csv, sources);
  if (!request.output.empty()) files::parse_location(request.output);
}

Extents product_shape(const Extents& a, const Extents& b, const Request& request) {
  if (a[-1] != b[-2]) {
    const auto flip = [](const OperandFlags& flags) {
      return fmt::format("{} --{}-transposed", flags.transposed ? "leave out" : "add", flags.name);
    };
    const std::string advice = a[-1] == b[-1]   ? flip(request.b)
                               : a[-2] == b[-2] ? flip(request.a)
                               : a[-2] == b[-1] ? flip(request.a) + " and " + flip(request.b)
                                                : "give matrices that agree";
    fail(Status::invalid_argument, "a is {} and b is {}, so K is both {} and {}; {}", to_string(a), to_string(b), a[-1],
         b[-2], advice);
  }
  if (a.rank() == 2 && b.rank() == 2) return {a[-2], b[-1]};
  return {a.rank() == 3 && (a[0] != 1 || b.rank() == 2) ? a[0] : b[0], a[-2], b[-1]};
}

DataType default_output_type(const OperandView& a) { return bits_of(a.data.type) < 16 ? DataType::bf16 : a.data.type; }

}  // namespace

ExitStatus run(const Words& words) {
  Request request;
  const std::optional<Words> operation = parse(words, request);
  if (!operation) return ExitStatus::success;
  check(*operation, request);

  const PlanOptions planning = resolve({.backend = request.backend}, GemmProblem{});
  const Device device = device_of(planning);
  Loader loader(device, request.csv);
  const OperandView a = loader.operand(request.a), b = loader.operand(request.b);
  const Tensor d(request.output_type.value_or(default_output_type(a)),
                 product_shape(a.data.shape, b.data.shape, request), Layout::row_major, device);
  GemmOptions options{.alpha = request.alpha,
                      .beta = request.beta.value_or(0),
                      .epilogue = request.epilogue,
                      .backend = planning.backend};
  if (!request.c.empty()) options.c = loader.tensor(request.c, request.c_type);
  for (const auto& [name, text] : request.inputs) {
    if (is_number(text)) {
      options.inputs[name] = parse_scalar(text, DataType::f64).real();
    } else {
      options.inputs[name] = loader.tensor(text, request.input_type);
    }
  }

  try {
    gemm(a, b, d, options);
  } catch (const Error& error) {
    if (error.status() != Status::not_supported) throw;
    fail(error.status(), "{}\nTo change a type, add --a-type, --b-type, --c-type, --input-type or --output-type.",
         error.what());
  }
  synchronize(device);

  if (request.output.empty()) {
    fmt::print("{}", files::format_csv(d));
  } else {
    write_tensor(request.output, d);
    fmt::print("{}: {}\n", request.output, describe(d));
  }
  return ExitStatus::success;
}

}  // namespace stiletto::cli

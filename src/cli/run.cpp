#include <algorithm>
#include <complex>
#include <map>
#include <utility>

#include "cli/command_line.h"
#include "cli/operand_files.h"
#include "cli/summary.h"
#include "cli/window_flags.h"
#include "epilogue/precision.h"
#include "epilogue/usage.h"
#include "files/csv.h"
#include "files/location.h"
#include "library/backend.h"
#include "library/rounded_results.h"
#include "numeric/scalar.h"
#include "numeric/types.h"
#include "problem/convolution.h"
#include "problem/inference.h"
#include "problem/names.h"
#include "problem/validation.h"
#include "profiler/reports/escaping.h"
#include "profiler/reports/terminal.h"
#include "profiler/text.h"
#include "runtime/fail.h"
#include "stiletto/fill.h"
#include "stiletto/operation.h"
#include "tensor/views.h"

namespace stiletto::cli {
namespace {

constexpr std::string_view introduction = R"(Usage: stiletto run gemm --a=FILE --b=FILE [--output=FILE]...
       stiletto run conv1d|conv2d|conv3d --a=FILE --b=FILE [--stride=NUMBERS] [--padding=NUMBERS] [--output=FILE]...
       stiletto run apply --epilogue=TEXT --input=NAME=FILE... [--output=FILE]...

Computes D = epilogue(alpha * A * B + beta * C). A linear layer's weights are stored as [N, K]: add --b-transposed.
A convolution takes x [N, C, ...] and w [K, C / groups, ...] as A and B; its gradients take dy and w, or dy and x.
apply runs an epilogue without a product.
)";

struct Request {
  OperandFlags a = {"a"}, b = {"b"};
  bool has_product = true;
  int image_rank = 0;  // Of a convolution's tensors.
  WindowFlags convolution;
  std::string c, epilogue;
  std::vector<std::string> outputs;
  std::optional<DataType> c_type, input_type, output_type;
  std::complex<double> alpha = 1;
  std::optional<std::complex<double>> beta;
  Form a_form, b_form;
  Stated stated;
  std::string groups, gather, scatter;
  std::optional<std::int64_t> scatter_rows;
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

void read_output(std::string_view text, Request& request) {
  files::parse_location(text);
  if (std::ranges::count(request.outputs, text) != 0)
    fail(Status::invalid_argument, "two outputs would go to '{}'; give each a file, or a name in one", text);
  request.outputs.emplace_back(text);
}

// "conjugated", "lower,symmetric" or "upper,triangular,conjugated"
Form read_form(std::string_view text) {
  Words words = profiler::split(text, ',');
  Form form{.conjugated = std::erase(words, "conjugated") != 0};
  if (words.empty()) return form;
  if (words.size() != 2)
    fail(Status::invalid_argument,
         "write a triangle and a structure, as in lower,symmetric; or conjugated; or all three");
  form.triangle = read_name<Triangle>(words[0], triangle_names);
  form.structure = read_name<Structure>(words[1], structure_names);
  return form;
}

void add_product_flags(CommandLine& line, Request& request) {
  Stated& stated = request.stated;
  line.add("math", "NAME", "standard, tf32, three_tf32, f16_sums, three_products or xor_count",
           [&](std::string_view text) { stated.math = read_name<Math>(text, math_names); });
  line.add("a-form", "FORM", "Of A as it is multiplied, such as conjugated or lower,symmetric",
           [&](std::string_view text) { request.a_form = read_form(text); });
  line.add("b-form", "FORM", "Likewise", [&](std::string_view text) { request.b_form = read_form(text); });
  line.add("d-form", "FORM", "Such as upper,hermitian: only that triangle is computed, and the rest is 0",
           [&](std::string_view text) { stated.d_form = read_form(text); });
  line.add_switch("adds-transpose", "For a structured D: adds the transpose of alpha * A * B", stated.adds_transpose);
  line.add_text("groups", "FILE",
                "A vector of integers that divides the product into groups; for a convolution, their number",
                request.groups);
  line.add("grouping", "NAME", "What those are: row_ends (the default), row_labels, row_counts or depth_ends",
           [&](std::string_view text) { stated.grouping = read_name<Grouping>(text, grouping_names); });
  line.add("group-multiple", "NUMBER", "Ends are rounded up to a multiple of this",
           [&](std::string_view text) { stated.group_multiple = profiler::read_integer(text, 1); });
  line.add_text("gather", "FILE", "For each row of the product, the row of A that it reads", request.gather);
  line.add_text("scatter", "FILE", "For each row of the product, the row that it goes to", request.scatter);
  line.add("scatter-rows", "NUMBER", "The rows that the outputs then have. By default as many as the product",
           [&](std::string_view text) { request.scatter_rows = profiler::read_integer(text, 0); });
}

std::optional<Words> parse(const Words& words, Request& request) {
  CommandLine line(introduction);
  request.a.add_to(line, "[M, K]");
  request.b.add_to(line, "[K, N]");
  line.add_text("c", "FILE", "[M, N] or a batch of them", request.c);
  line.add_type("c-type", "Convert it to this type as it is read", request.c_type);
  line.add("alpha", "NUMBER", "1 by default; it may be complex, as in 1.5-2i",
           [&](std::string_view text) { request.alpha = profiler::read_complex_number(text); });
  line.add("beta", "NUMBER", "Needed with --c",
           [&](std::string_view text) { request.beta = profiler::read_complex_number(text); });
  add_product_flags(line, request);
  request.convolution.add_to(line);
  line.add_text("epilogue", "TEXT", "Such as 'gelu_tanh(acc + bias)'", request.epilogue);
  line.add("input", "NAME=FILE|NUMBER", "An input of the epilogue; one flag for each",
           [&](std::string_view text) { read_input(text, request); });
  line.allow_repeats();
  line.add_type("input-type", "Convert those files to this type as they are read", request.input_type);
  line.add("output", "FILE", "One flag for each of the epilogue's outputs. By default they are printed as CSV",
           [&](std::string_view text) { read_output(text, request); });
  line.allow_repeats();
  line.add_type("output-type",
                "Of outputs without a cast. By default A's type, bf16 if that is narrower, or s32 for integers",
                request.output_type);
  line.add("backend", "NAME", "auto, cuda, cpu or reference",
           [&](std::string_view text) { request.backend = profiler::read_backend(text); });
  line.add_csv_flags(request.csv);
  return line.parse(words);
}

void check_without_product(const Request& request) {
  const auto is_set = [](const OperandFlags& flags) {
    return !flags.file.empty() || !flags.scales.empty() || flags.type || flags.block || flags.transposed;
  };
  if (is_set(request.a) || is_set(request.b) || !request.c.empty() || request.alpha != 1.0 || request.beta)
    fail(Status::invalid_argument, "apply has no a, b, c, alpha or beta; pass each tensor as --input=NAME=FILE");
  if (request.stated != Stated{} || request.a_form != Form{} || request.b_form != Form{} ||
      !(request.groups + request.gather + request.scatter).empty())
    fail(Status::invalid_argument, "apply has no math, forms or groups; leave those flags out");
}

void choose_operation(const Words& operation, Request& request) {
  if (operation.empty()) fail(Status::invalid_argument, "the operation is missing; write 'stiletto run gemm ...'");
  const auto choice =
      static_cast<int>(profiler::read_choice(operation.front(), {"gemm", "apply", "conv1d", "conv2d", "conv3d"}));
  if (operation.size() > 1)
    fail(Status::invalid_argument, "'{}' is not a flag; write --name=value, as in --a=FILE", operation[1]);
  request.has_product = operation.front() != "apply";
  if (!operation.front().starts_with("conv")) {
    if (request.convolution != WindowFlags{})
      fail(Status::invalid_argument, "{} has no window; leave out the flags of a convolution, or run conv2d",
           operation.front());
    return;
  }
  request.image_rank = choice + 1;
  request.convolution.complete(request.image_rank - 2, std::exchange(request.groups, {}));
  request.stated.conv_kind = request.convolution.kind;
  request.stated.window = request.convolution.window;
}

// Everything that can be checked before a file is read.
void check(const Request& request) {
  if (!request.has_product) check_without_product(request);
  if (!request.c.empty() && !request.beta)
    fail(Status::invalid_argument, "--c has no effect while beta is 0; add --beta=1");
  if (request.c.empty() && request.beta.value_or(0) != 0.0)
    fail(Status::invalid_argument, "--beta has nothing to multiply; add --c=FILE");
  if (request.scatter.empty() && request.scatter_rows)
    fail(Status::invalid_argument, "--scatter-rows has no effect by itself; add --scatter=FILE");
  if (request.c.empty() && request.c_type)
    fail(Status::invalid_argument, "--c-type has nothing to convert; add --c=FILE");
  const auto is_file = [](const auto& input) { return !is_number(input.second); };
  if (request.input_type && std::ranges::none_of(request.inputs, is_file))
    fail(Status::invalid_argument, "--input-type has nothing to convert; add --input=NAME=FILE");
  std::vector<std::string> sources = {request.a.file, request.a.scales, request.b.file, request.b.scales,
                                      request.c,      request.groups,   request.gather, request.scatter};
  for (const auto& [name, text] : request.inputs) sources.push_back(text);
  check_csv_flags(request.csv, sources);
}

void check_depth(const Extents& a, const Extents& b, const Request& request) {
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
}

// Text has no type, and makes a vector a matrix of one row or column.
std::optional<TensorView> load_indices(const std::string& file, Loader& loader) {
  if (file.empty()) return std::nullopt;
  if (!files::parse_location(file).is_text()) return loader.tensor(file, std::nullopt);
  const TensorView read = loader.tensor(file, DataType::s64);
  if (std::ranges::count(read.shape, 1) == 0) return read;
  return packed_view(read.data, read.type, {element_count(read.shape)}, Layout::row_major, read.device);
}

GemmArguments load(const Request& request, Loader& loader) {
  GemmArguments arguments{.alpha = request.alpha, .beta = request.beta.value_or(0)};
  const WindowFlags& convolution = request.convolution;
  const auto operand = [&](const OperandFlags& flags) -> OperandView {
    if (request.image_rank == 0) return loader.operand(flags);
    return convolution.from_file(loader.image(flags, request.image_rank));
  };
  if (request.has_product) {
    arguments.a = operand(request.a);
    arguments.b = operand(request.b);
    arguments.d = convolution.placeholder();
    arguments.a.form = request.a_form;
    arguments.b.form = request.b_form;
    arguments.groups = load_indices(request.groups, loader);
    arguments.gather = load_indices(request.gather, loader);
    arguments.scatter = load_indices(request.scatter, loader);
    if (request.image_rank == 0) check_depth(arguments.a.data.shape, arguments.b.data.shape, request);
  }
  if (!request.c.empty()) arguments.c = convolution.from_file(loader.tensor(request.c, request.c_type));
  const epilogue::Usage usage = epilogue::usage_of(request.epilogue);
  for (const auto& [name, text] : request.inputs) {
    if (is_number(text)) {
      arguments.inputs[name] = parse_scalar(text, DataType::f64).real();
    } else {
      const bool stays_whole = usage.indices.contains(name) || usage.seeds.contains(name);
      arguments.inputs[name] =
          convolution.from_file(loader.tensor(text, stays_whole ? std::nullopt : request.input_type));
    }
  }
  return arguments;
}

DataType usual_output_type(const GemmProblem& problem) {
  if (epilogue::sums_of(problem) == DataType::s32 && !problem.a.scales && !problem.b.scales) return DataType::s32;
  if (is_complex(problem.b.type) && !is_complex(problem.a.type)) return problem.b.type;
  return bits_of(problem.a.type) < 16 ? DataType::bf16 : problem.a.type;
}

GemmProblem problem_of(const Request& request, const GemmArguments& arguments) {
  GemmProblem problem = request.has_product ? infer_problem(arguments, request.epilogue, request.stated)
                                            : infer_problem_without_product(arguments, request.epilogue);
  problem.d.type = request.output_type.value_or(usual_output_type(problem));
  if (problem.convolution) problem.d.layout = problem.a.layout;
  if (problem.groups && problem.groups->scatter)
    problem.groups->scatter->rows = request.scatter_rows.value_or(problem.m);
  if (!request.output_type && rounds_fractions_away(problem, arguments))
    profiler::tell("integer operands give s32, which rounds this result to whole numbers; add --output-type");
  return problem;
}

void check_outputs(const Request& request, const std::vector<OutputDescription>& outputs) {
  if (!request.outputs.empty() && request.outputs.size() != outputs.size())
    fail(Status::invalid_argument, "the epilogue has {} output{}, but --output names {}; give one for each, or none",
         outputs.size(), outputs.size() == 1 ? "" : "s", request.outputs.size());
  if (request.output_type && std::ranges::count(outputs, *request.output_type, &OutputDescription::type) == 0)
    fail(Status::invalid_argument, "--output-type={} has no effect, as the epilogue gives {}; cast in the text instead",
         name_of(*request.output_type), name_of(outputs.front().type));
}

// As in NumPy, they have a batch axis if an input does, and none that a reduction took away.
std::vector<Tensor> allocate_outputs(const Request& request, const Operation& operation, const Passed& arguments) {
  const std::vector<OutputDescription> outputs = outputs_of(operation.problem());
  check_outputs(request, outputs);
  const GemmProblem& problem = operation.problem();
  bool is_batched = problem.batch_count != 1 || problem.groups;
  arguments.for_each_source(
      [&](const TensorView& view) { is_batched |= view.shape.rank() == 3 && !problem.convolution; });
  const std::vector<Slot> slots = validate(problem).slots;
  const Layout of_images = request.convolution.channels_last ? channels_last(request.image_rank) : Layout::row_major;
  std::vector<Tensor> tensors;
  for (const OutputDescription& output : outputs) {
    // Text can hold only the matrix.
    const bool is_text = request.outputs.empty() || files::parse_location(request.outputs[tensors.size()]).is_text();
    const Extents& image = slots[tensors.size()].image;
    if (!is_text && image.rank() > 0 && output.has_row_axis && output.has_column_axis) {
      tensors.emplace_back(output.type, image, of_images, operation.device());
      continue;
    }
    std::vector<std::int64_t> shape;
    if (is_batched && output.has_batch_axis) shape.push_back(problem.batch_count);
    if (output.has_row_axis) shape.push_back(output.rows);
    if (output.has_column_axis) shape.push_back(output.columns);
    tensors.emplace_back(output.type, Extents(shape), Layout::row_major, operation.device());
    const bool has_gaps = problem.groups || problem.d.form.structure != Structure::general;
    if (has_gaps) fill(tensors.back(), Distribution::constant(0));
  }
  return tensors;
}

struct Computed {
  std::vector<Tensor> tensors;
  std::vector<OutputDescription> descriptions;
};

Computed compute(const Request& request, GemmArguments arguments, const PlanOptions& planning) try {
  const Operation operation(problem_of(request, arguments), planning);
  std::vector<Tensor> outputs = allocate_outputs(request, operation, arguments);
  arguments.d = outputs.front();
  arguments.extra_outputs.assign(outputs.begin() + 1, outputs.end());
  operation.run(arguments);
  synchronize(operation.device());
  return {outputs, outputs_of(operation.problem())};
} catch (const Error& error) {
  if (error.status() != Status::not_supported) throw;
  fail(error.status(), "{}\nTo change a type, add --a-type, --b-type, --c-type, --input-type or --output-type.",
       error.what());
}

// Codes and scales that go to FILE:NAME and FILE:NAME_scale become one quantized tensor, as the readers would expect.
void write_outputs(const Request& request, const Computed& computed) {
  const std::vector<std::string>& places = request.outputs;
  for (std::size_t index = 0; index < places.size(); ++index) {
    const auto output = [&](std::size_t which) { return request.convolution.to_file(computed.tensors[which]); };
    const std::optional<Block>& block = computed.descriptions[index].scale_block;
    const bool is_pair = block && places[index + 1] == places[index] + "_scale" && output(index).shape.rank() <= 3;
    write_tensor(places[index], is_pair ? OperandView(output(index), output(index + 1), *block) : output(index));
    const auto announce = [&] { fmt::print("{}: {}\n", profiler::printable(places[index]), describe(output(index))); };
    announce();
    if (!is_pair) continue;
    ++index;
    announce();
  }
}

}  // namespace

ExitStatus run(const Words& words) {
  Request request;
  const std::optional<Words> operation = parse(words, request);
  if (!operation) return ExitStatus::success;
  choose_operation(*operation, request);
  check(request);

  const PlanOptions planning = resolve({.backend = request.backend}, GemmProblem{});
  Loader loader(device_of(planning), request.csv);
  const Computed computed = compute(request, load(request, loader), planning);
  write_outputs(request, computed);
  for (std::size_t index = 0; request.outputs.empty() && index < computed.tensors.size(); ++index)
    profiler::show((index > 0 ? "\n" : "") + files::format_csv(request.convolution.to_file(computed.tensors[index])));
  return ExitStatus::success;
}

}  // namespace stiletto::cli

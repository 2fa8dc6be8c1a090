#include "profiler/selection_flags.h"

#include <algorithm>
#include <utility>

#include "profiler/flags.h"
#include "profiler/input_flag.h"
#include "profiler/spreadsheet.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

void read_patterns(std::string_view text, std::vector<KernelPattern>& patterns) {
  for (const std::string_view pattern : split(text, ',')) {
    if (pattern.empty()) fail(Status::invalid_argument, "a pattern is empty; write * to match every kernel");
    patterns.emplace_back(pattern);
  }
}

void read_kernels_file(std::string_view path, Options& options) {
  const Spreadsheet sheet(path);
  for (const files::Record& record : sheet.records())
    for (const std::string_view cell : record.cells)
      if (!cell.empty()) options.filter.wanted.emplace_back(cell);
  options.has_kernels_file = true;
}

void read_epilogue(std::string_view text, Options& options) {
  if (!options.epilogue.text.empty())
    fail(Status::invalid_argument, "an epilogue is already given; a run has one, with ';' between its statements");
  options.epilogue.text = text;
}

void read_input(std::string_view text, Options& options) {
  parse_input_flag(text, 1, 1);  // A fault of its form is the same for every problem.
  options.epilogue.inputs.push_back(text);
}

// "MxNxK,..."
void read_shapes(std::string_view text, Options& options) {
  for (const std::string_view shape : split(text, ',')) options.shapes.push_back(read_shape(shape));
}

constexpr Flag selection_table[] = {
    {"operation|function", "NAME", "By default those that --kernels names, or that take the given arguments",
     [](std::string_view text, Options& options) { options.operation = &operation_named(text); }},
    {"shapes", "MxNxK,...", "These sizes, in place of every combination of --m, --n and --k", read_shapes},
    {"epilogue", "TEXT", "Such as 'gelu_tanh(acc + bias)'", read_epilogue},
    {"input", "NAME=TYPE[SHAPE]", "An input of the epilogue, such as bias=bf16[n], x=f32[m,n/2] or p=value",
     read_input},
    {"backend", "NAME", "auto, cuda, cpu or reference",
     [](std::string_view text, Options& options) { options.planning.backend = read_backend(text); }},
    {"kernels|operation_names", "PATTERNS",
     "Run each of our kernels that matches, and the best for what a CUTLASS name or pattern asks",
     [](std::string_view text, Options& options) { read_patterns(text, options.filter.wanted); }},
    {"kernels-file", "FILE", "More of those, one a line", read_kernels_file},
    {"testlist-file", "FILE", "A CSV file with a kernel and its arguments in each row",
     [](std::string_view text, Options& options) { options.test_list_path = text; }},
    {"compute-capability", "NUMBER", "Choose among the plans that run on such a card, as in 80",
     [](std::string_view text, Options& options) { options.filter.compute_capability = read_count(text); }},
    {"ignore-kernels", "PATTERNS", "Run no kernel that matches",
     [](std::string_view text, Options& options) { read_patterns(text, options.filter.ignored); }},
    {"sm-count", "COUNT", "Use at most this many SMs; 0 is all",
     [](std::string_view text, Options& options) { options.planning.sm_limit = read_count(text); }},
    {"tuned", "", "Use what 'stiletto tune' stored; on by default",
     [](std::string_view text, Options& options) { options.planning.tuned = read_boolean(text); }},
    {"explain", "", "Print the plans in place of running; =h100 plans for that card, as it does without a GPU",
     [](std::string_view text, Options& options) {
       options.explain = static_cast<Explain>(read_choice(text, {"false|0", "true|1", "h100"}));
     }},
    {"save-kernels", "FOLDER", "Write the explained plan's source and PTX, and its epilogue for Graphviz",
     [](std::string_view text, Options& options) { options.kernel_folder = text; }},
    {"help", "", "Print this, or with --operation that operation's part", read_switch<&Options::help>},
    {"version", "", "Print the version", read_switch<&Options::version>},
};

}  // namespace

std::span<const Flag> selection_flags() { return selection_table; }

void check_selection_flags(const Options& options) {
  if (!options.kernel_folder.empty() && options.explain == Explain::no)
    fail(Status::invalid_argument, "--save-kernels saves what is explained; add --explain");
  if (options.explain != Explain::no &&
      !(options.csv_path.empty() && options.json_path.empty() && options.junit_path.empty() && options.peers.empty()))
    fail(Status::invalid_argument, "--explain runs nothing; leave out --output, --json, --junit-output and --compare");
}

}  // namespace stiletto::profiler

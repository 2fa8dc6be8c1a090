#include "profiler/options.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "epilogue/usage.h"
#include "profiler/flags.h"
#include "profiler/input_flag.h"
#include "profiler/selection.h"
#include "profiler/test_list.h"
#include "profiler/tile_arguments.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

[[noreturn]] void reject_flag(std::string_view name) {
  Words known;
  const auto add = [&](std::string_view spellings) {
    std::ranges::copy(split(spellings, '|'), std::back_inserter(known));
  };
  for (const Flag& flag : all_flags()) add(flag.spellings);
  for (const Argument& argument : all_arguments()) add(argument.spellings);
  for (const Argument& argument : tile_arguments()) add(argument.spellings);
  reject_unknown_flag(name, known);
}

void read_word(std::string_view text, Options& options, Warnings& warnings) {
  const FlagWord word(text);
  std::string_view name = word.name;
  if (const ObsoleteFlag* obsolete = find_obsolete_flag(name)) {
    if (obsolete->successor.empty()) return warnings.add(fmt::format("--{} is obsolete; going on without it", name));
    warnings.add(fmt::format("--{} is obsolete; reading it as --{}", name, obsolete->successor));
    name = obsolete->successor;
  }
  const auto flag = std::ranges::find_if(all_flags(), [&](const Flag& row) { return is_spelled(name, row.spellings); });
  if (flag != all_flags().end()) {
    flag->read(word.value(flag->placeholder.empty()), options);
  } else if (const Argument* argument = find_argument(name)) {
    argument->read(word.value(argument->kind == Argument::Kind::boolean), options.arguments[argument], warnings);
  } else {
    reject_flag(name);
  }
}

void read_test_list(Options& options, Warnings& warnings) {
  if (options.test_list_path.empty()) return;
  if (options.has_kernels_file) return warnings.add("--kernels-file is given; going on without --testlist-file");
  try {
    options.test_list = std::make_shared<const TestList>(options.test_list_path, warnings);
  } catch (const Error& error) {
    fail(Status::invalid_argument, "--testlist-file: {}", error.what());
  }
}

void add_epilogue(GemmProblem& problem, const EpilogueOptions& epilogue) {
  problem.epilogue = epilogue.text;
  for (const std::string_view flag : epilogue.inputs) {
    EpilogueInput& input = problem.inputs.emplace_back(parse_input_flag(flag, problem.m, problem.n));
    if (input.shape == InputShape::full && (!problem.convolution || input.columns == 0))
      input.layout = problem.d.layout;
  }
}

}  // namespace

Case Options::describe(const OperationKind& kind, Settings& settings) const {
  Case described = kind.describe(settings);
  for (GemmProblem& product : described.products) add_epilogue(product, epilogue);
  described.planning.backend = planning.backend;
  described.planning.sm_limit = planning.sm_limit;
  described.planning.tuned = planning.tuned;
  described.planning.gpu = planning.gpu;
  auto& d = settings.get<TensorChoice>("D");
  if (const DataType stored = outputs_of(described.problem()).front().type; stored != d.type)
    d.uncast_type = std::exchange(d.type, stored);
  return described;
}

Options parse_command_line(const Words& words, OmittedTypes types) {
  Warnings warnings, readings;
  Options options;
  options.words = words;
  for (const std::string_view word : words) {
    try {
      read_word(word, options, warnings);
    } catch (const Error& error) {
      fail(error.status(), "{}: {}", word, error.what());
    }
  }
  check_selection_flags(options);
  check_measurement_flags(options);
  check_report_flags(options);
  check_run_flags(options);
  // Bad text would otherwise be found once for every problem.
  epilogue::usage_of(options.epilogue.text);
  if (options.help || options.version) return options;

  if (options.saving != Saving::never && !options.launches())
    warnings.add("this mode runs nothing; going on without --save-workspace");
  read_test_list(options, warnings);
  if (options.explain != Explain::no) types = OmittedTypes::one;
  options.selected = select_sweeps(options, options.test_list.get(), types, warnings, readings);
  options.warnings = warnings.lines();
  options.warnings.insert(options.warnings.end(), readings.lines().begin(), readings.lines().end());
  return options;
}

}  // namespace stiletto::profiler

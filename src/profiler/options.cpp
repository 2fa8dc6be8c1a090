#include "profiler/options.h"

#include <algorithm>
#include <utility>

#include "epilogue/usage.h"
#include "profiler/flags.h"
#include "profiler/input_flag.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

[[noreturn]] void reject_flag(std::string_view name) {
  if (is_lacking_flag(name)) refuse("this flag");
  Words known;
  for (const Flag& flag : all_flags()) known.push_back(usual_spelling(flag.spellings));
  for (const Argument& argument : all_arguments()) known.push_back(argument.name());
  reject_unknown_flag(name, known);
}

void read_word(std::string_view text, Options& options) {
  const FlagWord word(text);
  const std::string_view name = word.name;
  const auto flag = std::ranges::find_if(all_flags(), [&](const Flag& row) { return is_spelled(name, row.spellings); });
  if (flag != all_flags().end()) {
    flag->read(word.value(flag->placeholder.empty()), options);
  } else if (const Argument* argument = find_argument(name)) {
    argument->read(word.value(argument->kind == Argument::Kind::boolean), options.arguments[argument]);
  } else {
    reject_flag(name);
  }
}

// What keeps `operation` from running with these options; empty if nothing.
std::string obstacle_to(const OperationKind& operation, const Options& options) {
  for (const char* size : {"m", "n", "k"})
    if (!options.shapes.empty() && !operation.takes(*find_argument(size)))
      return fmt::format("--shapes gives {}, which {} has not; ", size, operation.name());
  for (const auto& [argument, values] : options.arguments)
    if (!operation.takes(*argument) &&
        !(options.operation != nullptr && is_listed(argument->name(), operation.ignored)))
      return fmt::format("{} has no argument --{}; ", operation.name(), argument->name());
  return "";
}

bool runs_unnamed(const OperationKind& operation, const Options& options) {
  const auto is_cue = [&](const auto& given) { return is_listed(given.first->name(), operation.cues); };
  return !operation.must_be_named && (operation.cues.empty() || std::ranges::any_of(options.arguments, is_cue));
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

std::vector<Sweep> Options::sweeps() const {
  std::vector<Sweep> result;
  std::string reasons;
  for (const OperationKind& candidate : all_operations()) {
    if (operation != nullptr ? operation != &candidate : !runs_unnamed(candidate, *this)) continue;
    const std::string obstacle = obstacle_to(candidate, *this);
    reasons += obstacle;
    if (!obstacle.empty()) continue;
    result.emplace_back(candidate, arguments, shapes);
    for (const auto& [argument, values] : arguments)
      if (!candidate.takes(*argument))
        fmt::print(stderr, "stiletto: {} has no argument --{}; going on without it\n", candidate.name(),
                   argument->name());
  }
  if (result.empty()) fail(Status::invalid_argument, "{}--help lists each operation's arguments", reasons);
  return result;
}

Options parse_command_line(const Words& words, OmittedTypes /*types*/) {
  Options options;
  options.words = words;
  for (const std::string_view word : words) {
    try {
      read_word(word, options);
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
  return options;
}

}  // namespace stiletto::profiler

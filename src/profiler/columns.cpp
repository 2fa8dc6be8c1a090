#include "profiler/columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "library/naming.h"
#include "peers/peer.h"
#include "profiler/tile_arguments.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view flags_that_shape_a_row =
    "epilogue|input|backend|sm-count|dist|seed|initialization-enabled|epsilon|nonzero-floor|verification-providers";

std::string shell_flag(std::string_view name, std::string_view value) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.,:=/";
  if (value.find_first_not_of(plain) == std::string_view::npos) return fmt::format("--{}={}", name, value);
  std::string text;
  for (const char letter : value) text += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return fmt::format("--{}='{}'", name, text);
}

// The split is the kernel's own, whatever was asked for. cutlass_profiler spells no split as one serial slice, and
// stream-K has no number of slices.
Settings as_run(const ProblemResult& result, const Row& row) {
  Settings settings = result.settings;
  if (const std::optional<KernelDescription>& kernel = row.description; kernel && result.operation->has_product) {
    settings.set("split_k_mode", name_of(kernel->split_k == SplitK::none ? SplitK::serial : kernel->split_k));
    settings.set("split_k_slices", std::int64_t{kernel->split_k == SplitK::stream ? 0 : kernel->split_k_slices});
  }
  return settings;
}

// Empty where the column is.
std::string text_in_column(std::string_view title, const OperationKind& operation, Settings& settings, const Row& row) {
  if (is_listed(title, operation.empty_columns) || (!row.is_ours() && title.starts_with("split_k_"))) return "";
  if (is_listed(title, operation.columns)) return to_string(settings.value(title));
  if (!row.description) return "";
  if (title == "accum") return std::string(settings.has(title) ? settings.word(title) : "f32");
  return tile_value(*find_argument(title), *row.description, settings);
}

}  // namespace

Words column_titles(const OperationKind& operation) {
  Words titles = split(operation.columns, ',');
  for (const Argument& argument : tile_arguments()) {
    titles.push_back(argument.name());
    if (argument.name() == "op_class") titles.emplace_back("accum");
  }
  return titles;
}

std::vector<Column> columns_of(const ProblemResult& result, const Row& row) {
  Settings settings = as_run(result, row);
  std::vector<Column> columns;
  for (const std::string_view title : column_titles(*result.operation)) {
    const std::string text = text_in_column(title, *result.operation, settings, row);
    columns.push_back({title, title == "problem-sizes" ? '\'' + text + '\'' : text});
  }
  return columns;
}

std::vector<std::string> arguments_of(const Options& options, const ProblemResult& result, const Row& row) {
  const OperationKind& operation = *result.operation;
  // A kernel may have fewer slices than it was asked for and named after, if K is short.
  const bool keeps_slices = row.description && row.description->split_k != SplitK::none &&
                            result.settings.find(*find_argument("split_k_slices"))->given;
  Settings settings = as_run(result, row), asked = result.settings;
  if (keeps_slices) settings.set("split_k_slices", asked.value("split_k_slices"));
  for (Settings* each : {&settings, &asked})
    if (auto& d = each->get<TensorChoice>("D"); d.uncast_type) d.type = d.uncast_type;

  std::vector<std::string> flags;
  const Words titles = column_titles(operation);
  for (const std::string_view title : titles)
    if (const std::string text = text_in_column(title, operation, settings, row);
        !text.empty() && operation.takes(*find_argument(title)))
      flags.push_back(shell_flag(title, text));
  for (const auto& [argument, value, given] : asked.entries()) {
    const std::string_view name = argument->name();
    const bool is_usual = argument->kind == Argument::Kind::tensor
                              ? !given && !std::get<TensorChoice>(value).type
                              : !given && to_string(value) == operation.default_of(*argument);
    // problem-sizes holds the outcome of size_distribution.
    const bool is_shown = name == "size_distribution" || (std::ranges::count(titles, name) > 0 &&
                                                          (row.description || !is_spelled(name, "accum|op_class")));
    if (!is_usual && !is_shown) flags.push_back(shell_flag(name, to_string(value)));
  }

  for (const std::string_view text : options.words)
    if (const FlagWord word(text); is_spelled(word.name, flags_that_shape_a_row))
      flags.push_back(shell_flag(word.name, word.value(/*is_switch=*/true)));
  flags.push_back(shell_flag("operation", operation.name()));
  for (const peers::Peer* peer : peers::all)
    if (row.provider == peer->name) flags.push_back(shell_flag("compare", peer->flag_value));
  // Two of our kernels may agree in every column.
  if (row.is_ours() && !row.kernel.empty()) flags.push_back(shell_flag("kernels", row.kernel));
  return flags;
}

std::string repeat_command(const Options& options, const ProblemResult& result, const Row& row) {
  std::string command = "stiletto profile";
  for (const std::string& flag : arguments_of(options, result, row)) command += ' ' + flag;
  return command + " --profiling-enabled=false";
}

}  // namespace stiletto::profiler

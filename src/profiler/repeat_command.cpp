#include "profiler/repeat_command.h"

#include <fmt/core.h>

namespace stiletto::profiler {
namespace {

constexpr std::string_view flags_that_shape_a_result = "epilogue|input|backend|sm-count|dist|seed";

std::string quoted(std::string_view value) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.,:=/";
  if (value.find_first_not_of(plain) == std::string_view::npos) return std::string(value);
  std::string text = "'";
  for (const char letter : value) text += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return text + "'";
}

}  // namespace

std::string repeat_command(const Options& options, const OperationKind& operation, const Settings& settings,
                           std::string_view kernel) {
  std::string command = "stiletto profile";
  const auto add = [&](std::string_view name, std::string_view value) {
    command += fmt::format(" --{}={}", name, quoted(value));
  };
  add("operation", operation.name());
  for (const auto& [argument, value, given] : settings.entries())
    if (given || (argument->kind == Argument::Kind::size && !settings.has("problem-sizes")))
      add(argument->name(), to_string(value));
  for (const std::string_view text : options.words)
    if (const FlagWord word(text); is_spelled(word.name, flags_that_shape_a_result)) add(word.name, word.value(false));
  add("kernels", kernel);
  add("mode", "trace");
  return command;
}

}  // namespace stiletto::profiler

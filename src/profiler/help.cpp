#include "profiler/help.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "profiler/flags.h"
#include "profiler/text.h"
#include "profiler/tile_arguments.h"

namespace stiletto::profiler {
namespace {

std::string placeholder_of(const Argument& argument) {
  switch (argument.kind) {
    case Argument::Kind::size:
    case Argument::Kind::count: return "INTEGERS";
    case Argument::Kind::number: return "NUMBERS";
    case Argument::Kind::boolean: return "true,false";
    case Argument::Kind::tensor: return "TYPE[:LAYOUT]";
    case Argument::Kind::type: return "TYPES";
    case Argument::Kind::shapes: return "[MxNxK][MxNxK]...";
    case Argument::Kind::path: return "FILES";
    case Argument::Kind::choice: break;
  }
  Words choices;
  for (const std::string_view choice : argument.choices) choices.push_back(usual_spelling(choice));
  return join(choices, ",");
}

std::string with_aliases(std::string_view help, std::string_view spellings, std::string_view dashes = "--") {
  Words aliases = split(spellings, '|');
  aliases.erase(aliases.begin());
  if (aliases.empty()) return std::string(help);
  return fmt::format("{} [also {}{}]", help, dashes, join(aliases, fmt::format(", {}", dashes)));
}

std::string describe(const Argument& argument, std::string_view usual) {
  std::string help(argument.help);
  if (!usual.empty() && usual != "*") help += fmt::format(" ({})", usual);
  return help_entry(argument.name(), placeholder_of(argument), with_aliases(help, argument.spellings));
}

std::string describe(const OperationKind& operation) {
  std::string text =
      fmt::format("\n--operation={}: {}\n", operation.name(), with_aliases(operation.help, operation.spellings, ""));
  if (!operation.common_types.empty()) text += fmt::format("  Its common types are {}.\n", operation.common_types);
  for (const Argument* argument : operation.arguments()) text += describe(*argument, operation.default_of(*argument));
  return text;
}

}  // namespace

std::string help_entry(std::string_view name, std::string_view placeholder, std::string_view help) {
  const std::string usage = fmt::format("--{}{}{}", name, placeholder.empty() ? "" : "=", placeholder);
  constexpr std::size_t indent = 36, width = 100;
  std::string text, line = "  " + usage;
  const auto end_line = [&] { text += std::exchange(line, "") + '\n'; };
  if (line.size() + 2 > indent) end_line();
  for (const std::string_view word : split(help, ' ')) {
    if (line.size() > indent && line.size() + 1 + word.size() > width) end_line();
    line.resize(std::max(line.size() + 1, indent), ' ');
    line += word;
  }
  return text + line + '\n';
}

std::string help_text(const OperationKind* operation) {
  std::string text =
      "Usage: stiletto profile [--name[=value]...]\n\n"
      "Verifies and times operations. A switch is turned off by =false.\n\n";
  for (const Flag& flag : all_flags())
    text += help_entry(usual_spelling(flag.spellings), flag.placeholder, with_aliases(flag.help, flag.spellings));
  text +=
      "\nThe arguments below take comma lists, and every combination is run. An item of INTEGERS may be a range,\n"
      "first:last[:step], or random sizes, rand:min:max:count[:multiple] or randlg2:... LAYOUT is row, column, or an\n"
      "interleaved one such as nk32; 'stiletto info' lists the types.\n";
  for (const OperationKind& each : all_operations())
    if (operation == nullptr || operation == &each) text += describe(each);
  text += "\nEvery operation also takes these, which choose among its plans. 0 is any:\n";
  for (const Argument& argument : tile_arguments()) text += describe(argument, "");
  return text + "\nExit status: 0 if all went well, 1 for a wrong result or a failed run, 2 if nothing could run.\n";
}

std::string_view tuning_help_text() {
  return "Usage: stiletto tune [--name[=value]...]\n"
         "       stiletto tune --merge FILE...\n\n"
         "Races the best predicted plans of each problem (--candidates=COUNT, 24 by default), verifies and times the "
         "fastest\n"
         "few, and stores the winner for later calls on this kind of device. The flags are those of 'stiletto profile "
         "--help'.\n\n"
         "--merge adds records from elsewhere to the stored ones; of two plans for one problem the faster stays.\n"
         "STILETTO_TUNING names the folder of the records, and 'stiletto info' shows it.\n";
}

std::string_view version_text() { return "stiletto " STILETTO_VERSION; }

}  // namespace stiletto::profiler

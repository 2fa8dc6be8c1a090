#include "cli/command_line.h"

#include <algorithm>
#include <utility>

#include "files/location.h"
#include "profiler/help.h"
#include "profiler/text.h"
#include "runtime/fail.h"

namespace stiletto::cli {

void CommandLine::add(std::string name, std::string_view placeholder, std::string help, Reader read) {
  flags_.push_back({std::move(name), placeholder, std::move(help), std::move(read)});
}

void CommandLine::add_text(std::string name, std::string_view placeholder, std::string help, std::string& text) {
  add(std::move(name), placeholder, std::move(help), [&text](std::string_view value) { text = value; });
}

void CommandLine::add_type(std::string name, std::string help, std::optional<DataType>& type) {
  add(std::move(name), "TYPE", std::move(help), [&type](std::string_view value) { type = parse_data_type(value); });
}

void CommandLine::add_switch(std::string name, std::string help, bool& on) {
  add(std::move(name), "", std::move(help), [&on](std::string_view value) { on = profiler::read_boolean(value); });
}

void CommandLine::add_switch(std::string name, std::string help, std::optional<bool>& on) {
  add(std::move(name), "", std::move(help), [&on](std::string_view value) { on = profiler::read_boolean(value); });
}

void CommandLine::add_csv_flags(CsvOptions& options) {
  add("skip-rows", "COUNT", "Lines to skip at the top of each CSV file",
      [&options](std::string_view value) { options.skip_rows = profiler::read_integer(value, 0); });
  add("skip-columns", "COUNT", "Columns to skip at its left",
      [&options](std::string_view value) { options.skip_columns = profiler::read_integer(value, 0); });
  add("decimal", "point|comma", "Its decimal mark", [&options](std::string_view value) {
    options.decimal_comma = profiler::read_choice(value, {"point|.", "comma|,"}) == 1;
  });
}

void CommandLine::read_flag(std::string_view text) {
  const profiler::FlagWord word(text);
  const auto flag = std::ranges::find(flags_, word.name, &Flag::name);
  if (flag == flags_.end()) {
    Words known = {"help"};
    for (const Flag& each : flags_) known.push_back(each.name);
    profiler::reject_unknown_flag(word.name, known);
  }
  if (std::exchange(flag->given, true) && !flag->may_repeat)
    fail(Status::invalid_argument, "--{} is given twice; leave one out", word.name);
  flag->read(word.value(flag->placeholder.empty()));
}

void CommandLine::print_help() const {
  fmt::print("{}\n", introduction_);
  for (const Flag& flag : flags_) fmt::print("{}", profiler::help_entry(flag.name, flag.placeholder, flag.help));
  fmt::print("\n{}", closing_);
}

std::optional<Words> CommandLine::parse(const Words& words) {
  if (std::ranges::count(words, "--help") > 0) {
    print_help();
    return std::nullopt;
  }
  Words others;
  for (const std::string_view word : words) {
    if (!word.starts_with("--")) {  // One dash is a minus.
      others.push_back(word);
      continue;
    }
    try {
      read_flag(word);
    } catch (const Error& error) {
      fail(error.status(), "{}: {}", word, error.what());
    }
  }
  return others;
}

void check_csv_flags(const CsvOptions& options, std::span<const std::string> sources) {
  const auto is_text = [](const std::string& source) {
    const std::optional<files::Location> location = files::as_location(source);
    return location && location->is_text();
  };
  if ((options.skip_rows || options.skip_columns || options.decimal_comma) && std::ranges::none_of(sources, is_text))
    fail(Status::invalid_argument, "--skip-rows, --skip-columns and --decimal are for CSV files; leave them out");
}

}  // namespace stiletto::cli

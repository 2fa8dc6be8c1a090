// The flags of the commands that work on files. They are written as the profiler's are.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "profiler/text.h"
#include "stiletto/files.h"

namespace stiletto::cli {

inline constexpr std::string_view about_tensor_files =
    "A FILE ends in .npy, .csv, .tsv or .safetensors; one tensor of the last is FILE:NAME. 'stiletto info' lists\n"
    "the types. Exit status: 0 if all went well, 1 if the run or the writing failed, 2 for bad usage or input.\n";

class CommandLine {
 public:
  using Reader = std::function<void(std::string_view value)>;

  // The help has the flags between these two.
  explicit CommandLine(std::string_view introduction, std::string_view closing = about_tensor_files)
      : introduction_(introduction), closing_(closing) {}

  // The placeholder stands for the value in the help. A switch has none. What is passed must outlive `parse`.
  void add(std::string name, std::string_view placeholder, std::string help, Reader read);
  void add_text(std::string name, std::string_view placeholder, std::string help, std::string& text);
  void add_type(std::string name, std::string help, std::optional<DataType>& type);
  void add_switch(std::string name, std::string help, bool& on);
  void add_switch(std::string name, std::string help, std::optional<bool>& on);
  void add_csv_flags(CsvOptions& options);

  // The flag that was added last may be given several times.
  void allow_repeats() { flags_.back().may_repeat = true; }

  // Reads the flags, and gives the other words. If they ask for help, prints it and gives nothing.
  std::optional<Words> parse(const Words& words);

 private:
  struct Flag {
    std::string name;
    std::string_view placeholder;
    std::string help;
    Reader read;
    bool may_repeat = false, given = false;
  };

  void read_flag(std::string_view text);
  void print_help() const;

  std::string_view introduction_, closing_;
  std::vector<Flag> flags_;
};

// `names` are in the order of the enumeration.
template <class Enumeration>
Enumeration read_name(std::string_view text, std::span<const std::string_view> names) {
  return static_cast<Enumeration>(profiler::read_choice(text, {names.begin(), names.end()}));
}

// Throws if a CSV flag was given, but none of `sources` names a CSV file.
void check_csv_flags(const CsvOptions& options, std::span<const std::string> sources);

}  // namespace stiletto::cli

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "cli/commands.h"
#include "profiler/help.h"
#include "profiler/reports/terminal.h"
#include "runtime/fail.h"
#include "runtime/spelling.h"

namespace stiletto::cli {
namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  ExitStatus (*run)(const Words& words);
};

constexpr Command commands[] = {
    {"profile", "Verify and time operations, with cutlass_profiler's flags", profile},
    {"report", "Make a page of saved results, and find regressions between runs", report},
    {"tune", "Find the fastest plans by measurement, and store them for later calls", tune},
    {"compile", "Fill the kernel cache ahead of time, with or without a GPU", compile},
    {"run", "Run one operation on files", run},
    {"convert", "Change the type of values, or the type or format of a file", convert},
    {"quantize", "Turn the floats of a file or a model into narrow codes with scales", quantize},
    {"info", "List devices, back ends, types and the kernel cache", info},
};

void print_usage(std::FILE* file) {
  fmt::print(file, "Usage: stiletto COMMAND [--name[=value]...]\n\n");
  for (const Command& command : commands) fmt::print(file, "  {:<10}{}\n", command.name, command.summary);
  fmt::print(file, "\n'stiletto COMMAND --help' lists a command's flags.\n");
}

ExitStatus dispatch(std::string_view program, Words words) {
  std::ranges::replace(words, "-h", "--help");
  if (program.ends_with("_profiler")) return profile(words);
  if (words.empty()) {
    print_usage(stderr);
    return ExitStatus::nothing_ran;
  }
  if (words.front() == "help" || words.front() == "--help") {  // "help run" is "run --help".
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  Words names;
  for (const Command& command : commands) {
    if (command.name == words.front()) return command.run({words.begin() + 1, words.end()});
    names.push_back(command.name);
  }
  if (words == Words{"--help"}) {
    print_usage(stdout);
  } else if (words == Words{"--version"}) {
    fmt::print("{}\n", profiler::version_text());
  } else {
    const std::string advice = did_you_mean(words.front(), names);
    fail(Status::invalid_argument, "'{}' is not a command{}", words.front(),
         advice.empty() ? "; 'stiletto --help' lists them" : advice);
  }
  return ExitStatus::success;
}

ExitStatus exit_status_of(Status status) {
  const bool began =
      status == Status::compilation_failed || status == Status::device_failed || status == Status::io_failed;
  return began ? ExitStatus::failure : ExitStatus::nothing_ran;
}

ExitStatus complain(const char* message, ExitStatus status) {
  profiler::tell(message);
  return status;
}

ExitStatus run_program(int count, char** words) noexcept {
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // A limit on a file's size is then an error like a full disk.
  try {
    const ExitStatus status = dispatch(words[0], {words + 1, words + count});
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail(Status::io_failed, "writing to stdout failed");
    return status;
  } catch (const Error& error) {
    return complain(error.what(), exit_status_of(error.status()));
  } catch (const std::bad_alloc&) {
    return complain("out of memory on the host; use a smaller problem", ExitStatus::failure);
  } catch (const std::exception& error) {
    return complain(error.what(), ExitStatus::failure);
  }
}

}  // namespace
}  // namespace stiletto::cli

int main(int count, char** words) { return static_cast<int>(stiletto::cli::run_program(count, words)); }

#include "profiler/reports/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "profiler/reports/escaping.h"
#include "runtime/fail.h"
#include "runtime/host.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view wipe_line = "\r\x1b[K";

// Open MPI gives each rank a terminal of its own, wherever mpirun's output goes.
bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && !environment_variable("OMPI_COMM_WORLD_SIZE"); }

bool understands_codes(int descriptor) { return is_terminal(descriptor) && environment_variable("TERM") != "dumb"; }

// In one piece, because several processes share stderr. If it fails there is nowhere left to say so.
void write_to_stderr(const std::string& text) { static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr)); }

}  // namespace

void tell(std::string_view message) {
  std::string text = fmt::format("{}stiletto: ", can_draw_status() ? wipe_line : "");
  do {
    const std::string_view line = message.substr(0, message.find('\n'));
    text += printable(line) + '\n';
    message.remove_prefix(std::min(line.size() + 1, message.size()));
  } while (!message.empty());
  write_to_stderr(text);
}

void show(std::string_view text) {
  if (stdout_is_terminal()) draw_status("");
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail(Status::io_failed, "writing to stdout failed: {}", std::generic_category().message(errno));
}

bool stdout_is_terminal() {
  static const bool is_so = is_terminal(STDOUT_FILENO);
  return is_so;
}

std::optional<int> terminal_columns(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

bool can_draw_status() {
  static const bool can_draw = understands_codes(STDERR_FILENO);
  return can_draw;
}

void draw_status(std::string_view text) {
  if (!can_draw_status()) return;
  // A line that wraps could not be wiped.
  const auto room = static_cast<std::size_t>(terminal_columns(STDERR_FILENO).value_or(80) - 1);
  write_to_stderr(fmt::format("\r{}\x1b[K\r", text.substr(0, room)));
}

std::string styled(Style style, std::string_view text) {
  static const bool has_colour = understands_codes(STDOUT_FILENO) && !environment_variable("NO_COLOR");
  if (!has_colour || style == Style::plain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text);
}

}  // namespace stiletto::profiler

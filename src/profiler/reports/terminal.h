// Standard output and standard error, which may be terminals.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stiletto::profiler {

// Prints "stiletto: message" on stderr, in place of any progress bar. Its lines are made printable.
void tell(std::string_view message);

// Writes to stdout at once. Throws Status::io_failed if that fails.
void show(std::string_view text);

bool stdout_is_terminal();

// Nothing if `descriptor` is no terminal, or one that does not say.
std::optional<int> terminal_columns(int descriptor);

// Whether stderr is a terminal whose last line can be drawn again.
bool can_draw_status();
// Replaces that line. Empty text wipes it.
void draw_status(std::string_view text);

// The numbers are those of the terminal's codes.
enum class Style { plain = 0, bold = 1, faint = 2, bad = 31, good = 32, doubtful = 33 };

// For stdout: `text` itself unless that is a terminal that shows colour and NO_COLOR is not set.
std::string styled(Style style, std::string_view text);

}  // namespace stiletto::profiler

#pragma once

#include <array>
#include <csignal>

namespace stiletto::profiler {

inline constexpr std::array polite_signals = {SIGINT, SIGTERM, SIGHUP};

// While it lives, the first polite signal of each kind is only noted, so that files can be finished.
class Interruption {
 public:
  Interruption();
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  static bool has_come();

  // Dies of that signal, as a shell expects.
  [[noreturn]] static void obey();

 private:
  std::array<struct sigaction, polite_signals.size()> before_ = {};
};

}  // namespace stiletto::profiler

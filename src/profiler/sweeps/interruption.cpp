#include "profiler/sweeps/interruption.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>

namespace stiletto::profiler {
namespace {

std::atomic<int> noted_signal = 0;

}  // namespace

Interruption::Interruption() {
  struct sigaction note = {};
  note.sa_handler = [](int number) { noted_signal = number; };
  note.sa_flags = SA_RESTART | SA_RESETHAND;
  for (std::size_t index = 0; index < polite_signals.size(); ++index) {
    sigaction(polite_signals[index], nullptr, &before_[index]);
    if (before_[index].sa_handler != SIG_IGN) sigaction(polite_signals[index], &note, nullptr);  // As under nohup.
  }
}

Interruption::~Interruption() {
  for (std::size_t index = 0; index < polite_signals.size(); ++index)
    sigaction(polite_signals[index], &before_[index], nullptr);
}

bool Interruption::has_come() { return noted_signal != 0; }

void Interruption::obey() {
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::raise(noted_signal));
  _exit(128 + noted_signal);  // The first process of a container cannot be ended by it.
}

}  // namespace stiletto::profiler

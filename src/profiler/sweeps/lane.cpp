#include "profiler/sweeps/lane.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "profiler/sweeps/worker.h"

namespace stiletto::profiler {
namespace {

class InProcessLane : public Lane {
 public:
  explicit InProcessLane(const Job& job) : worker_(job, watch_) {}

  void send(const Request& request) override { reply_ = worker_.answer(request); }

  std::optional<Reply> receive() override {
    if (const auto* casualty = reply_ ? std::get_if<Casualty>(&*reply_) : nullptr)
      return Fatal{Status::device_failed,
                   fmt::format("{}{}{}; without --in-process the run would go on", casualty->contender,
                               casualty->contender.empty() ? "" : ": ", casualty->note)};
    return std::exchange(reply_, std::nullopt);
  }

 private:
  Watch watch_;
  Worker worker_;
  std::optional<Reply> reply_;
};

}  // namespace

std::unique_ptr<Lane> make_in_process_lane(const Job& job) { return std::make_unique<InProcessLane>(job); }

void wait_for_news(Lanes lanes, std::chrono::steady_clock::time_point last_news, bool must_ask) {
  using namespace std::chrono_literals;
  std::vector<pollfd> watched;
  for (const auto& lane : lanes) {
    watched.push_back({.fd = lane->descriptor(), .events = POLLIN});
    must_ask |= watched.back().fd < 0;
  }
  const std::chrono::nanoseconds quiet = std::chrono::steady_clock::now() - last_news;
  const std::chrono::nanoseconds pause = must_ask ? std::clamp<std::chrono::nanoseconds>(quiet / 8, 20us, 10ms) : 100ms;
  const timespec timeout = {.tv_nsec = pause.count()};
  ppoll(watched.data(), watched.size(), &timeout, nullptr);
}

}  // namespace stiletto::profiler

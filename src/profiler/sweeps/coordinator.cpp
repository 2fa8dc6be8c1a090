#include "profiler/sweeps/coordinator.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "profiler/reports/terminal.h"
#include "profiler/sweeps/interruption.h"
#include "profiler/sweeps/lane.h"
#include "profiler/sweeps/ranks.h"
#include "profiler/sweeps/recorder.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

// How far other lanes may get ahead of a slow one. Their findings wait in memory, and a kill has them measured again.
constexpr std::int64_t problems_in_waiting_per_lane = 256;

void warn_of_unfair_devices(std::span<const Ready> workers) {
  std::set<std::string_view> kinds, gpus;
  bool share_a_gpu = false;
  for (const Ready& worker : workers) {
    kinds.insert(worker.device);
    share_a_gpu |= !worker.gpu_uuid.empty() && !gpus.insert(worker.gpu_uuid).second;
  }
  if (kinds.size() > 1)
    tell(
        fmt::format("the devices differ ({}); --json says where each problem ran", join({kinds.begin(), kinds.end()})));
  if (share_a_gpu) tell("some ranks share a GPU, which spoils their times; start one rank for each GPU");
}

class Coordinator {
 public:
  Coordinator(const Job& job, Lanes lanes) : job_(job), lanes_(lanes), recorder_(job), positions_(lanes.size()) {}

  Outcome run(std::span<const Seat> seats) {
    if (const std::optional<Outcome> outcome = recorder_.earlier_outcome()) {
      tell(fmt::format("that run has finished{}; leave out --resume to do it again",
                       *outcome == Outcome::success ? "" : ", with failures"));
      return *outcome;
    }
    std::optional<Interruption> interruption;
    if (!job_.options.in_process) interruption.emplace();
    start_workers(seats);
    next_ = recorder_.done();
    while (recorder_.done() < job_.size()) {
      hand_out();
      auto [lane, reply] = next_reply();
      waiting_.emplace(*std::exchange(positions_[lane], std::nullopt), std::get<Finding>(std::move(reply)));
      while (auto due = waiting_.extract(recorder_.done())) recorder_.add(std::move(due.mapped()));
    }
    return recorder_.finish();
  }

 private:
  // All of them, so that a GPU that is not there is found before any file is changed.
  void start_workers(std::span<const Seat> seats) {
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) lanes_[lane]->send(seats[lane]);
    std::vector<Ready> workers(lanes_.size());
    for (std::size_t count = 0; count < lanes_.size(); ++count) {
      const auto [lane, reply] = next_reply();
      workers[lane] = std::get<Ready>(reply);
    }
    warn_of_unfair_devices(workers);
    recorder_.begin(workers.front().device);
  }

  void hand_out() {
    const std::int64_t end =
        std::min(job_.size(), recorder_.done() + problems_in_waiting_per_lane * std::ssize(lanes_));
    for (std::size_t lane = 0; lane < lanes_.size() && next_ < end; ++lane) {
      if (positions_[lane]) continue;
      positions_[lane] = next_;
      lanes_[lane]->send(Ticket{next_++});
    }
  }

  std::pair<std::size_t, Reply> next_reply() {
    for (const auto start = std::chrono::steady_clock::now();; wait_for_news(lanes_, start)) {
      if (Interruption::has_come()) {
        recorder_.break_off();
        Interruption::obey();
      }
      for (std::size_t count = 0; count < lanes_.size(); ++count) {
        turn_ = (turn_ + 1) % lanes_.size();
        std::optional<Reply> reply = lanes_[turn_]->receive();
        if (!reply) continue;
        if (const auto* fatal = std::get_if<Fatal>(&*reply)) throw Error(fatal->status, fatal->message);
        return {turn_, std::move(*reply)};
      }
    }
  }

  const Job& job_;
  Lanes lanes_;
  Recorder recorder_;
  std::vector<std::optional<std::int64_t>> positions_;  // That each lane works on.
  std::map<std::int64_t, Finding> waiting_;
  std::int64_t next_ = 0;
  std::size_t turn_ = 0;
};

Outcome coordinate(const Job& job, Lanes lanes, std::span<const Seat> seats) {
  for (const std::string& warning : job.options.warnings) tell(warning);
  return Coordinator(job, lanes).run(seats);
}

Outcome run_on_ranks(const Job& job, const Launcher& launcher) {
  if (job.options.in_process)
    fail(Status::invalid_argument, "--in-process runs in one process, but {} is {}; leave it out, or start one rank",
         launcher.variable, launcher.rank_count);
  std::vector<std::unique_ptr<Lane>> lanes;
  lanes.push_back(make_supervised_lane(job));
  Ranks ranks(launcher);
  if (!ranks.is_first()) {
    ranks.serve(job, lanes);
    return Outcome::success;
  }
  const std::vector<Seat> seats = ranks.gather(job, lanes);
  return coordinate(job, lanes, seats);
}

}  // namespace

Outcome run_job(const Job& job) {
  if (const std::optional<Launcher> launcher = launcher_of_several_ranks()) return run_on_ranks(job, *launcher);
  const int count = std::max(static_cast<int>(job.options.devices.size()), 1);
  std::vector<std::unique_ptr<Lane>> lanes;
  std::vector<Seat> seats;
  for (int index = 0; index < count; ++index) {
    lanes.push_back(job.options.in_process ? make_in_process_lane(job) : make_supervised_lane(job));
    seats.push_back({.index = index, .count = count, .sharers = count});
  }
  return coordinate(job, lanes, seats);
}

}  // namespace stiletto::profiler

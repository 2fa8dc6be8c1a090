#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>
#include <utility>

#include "profiler/sweeps/child_process.h"
#include "profiler/sweeps/lane.h"
#include "profiler/sweeps/serialisation.h"
#include "profiler/sweeps/worker.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

std::shared_ptr<Watch> make_shared_watch() {
  void* memory = mmap(nullptr, sizeof(Watch), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {new (memory) Watch, [](Watch* watch) { munmap(watch, sizeof(Watch)); }};
}

// Tells when a worker has spent too long on one step.
class StepClock {
 public:
  bool has_run_out(const Watch& watch) {
    // A longer gap is one in which this process was stopped, and so most likely was the worker.
    constexpr double longest_gap = 0.5;
    const auto now = std::chrono::steady_clock::now();
    seconds_ += std::min(std::chrono::duration<double>(now - std::exchange(last_look_, now)).count(), longest_gap);
    const double allowed = watch.seconds_allowed;
    if (const std::uint64_t step = watch.steps; std::exchange(step_, step) != step) seconds_ = 0;
    return seconds_ > allowed;
  }

 private:
  std::uint64_t step_ = 0;
  double seconds_ = 0;
  std::chrono::steady_clock::time_point last_look_;
};

class SupervisedLane : public Lane {
 public:
  // The first worker is made at once, so that it inherits nothing of MPI's.
  explicit SupervisedLane(const Job& job) : job_(job) { make_worker(); }

  void send(const Request& request) override {
    is_busy_ = true;
    if (const auto* seat = std::get_if<Seat>(&request)) {
      seat_ = *seat;
      return send_seat();
    }
    ticket_ = std::get<Ticket>(request);
    warnings_.clear();
    send_ticket();
  }

  std::optional<Reply> receive() override {
    std::optional<Reply> reply = is_busy_ ? hear() : std::nullopt;
    if (!reply) return std::nullopt;
    if (auto* casualty = std::get_if<Casualty>(&*reply)) {
      reply = recover(std::move(*casualty));
    } else if (std::holds_alternative<Ready>(*reply)) {
      failed_starts_ = 0;
      is_starting_ = false;
      if (ticket_) {
        send_ticket();
        return std::nullopt;
      }
    }
    if (auto* finding = reply ? std::get_if<Finding>(&*reply) : nullptr)
      finding->warnings.insert(finding->warnings.end(), warnings_.begin(), warnings_.end());
    is_busy_ = !reply;
    return reply;
  }

  int descriptor() const override { return is_busy_ ? worker_->descriptor() : -1; }

 private:
  void make_worker() {
    watch_->compiles_ahead = false;
    // Only the child ever calls this, and so only the child has a Worker.
    std::optional<Worker> worker;
    worker_.emplace([&](std::string_view request) {
      if (!worker) worker.emplace(job_, *watch_);
      return serialise(worker->answer(deserialise<Request>(request)));
    });
  }

  void send_seat() {
    if (!worker_) make_worker();
    is_starting_ = true;
    watch_->begin_step("", seconds_for_starting(job_.options));
    worker_->send(serialise(Request(seat_)));
  }

  void send_ticket() {
    if (!worker_) return send_seat();
    ticket_->compiles_ahead = ticket_->position >= end_of_caution_;
    watch_->begin_step("", seconds_for_planning(job_.options));
    worker_->send(serialise(Request(*ticket_)));
  }

  // The worker's reply, or a casualty if it will give none.
  std::optional<Reply> hear() {
    if (const std::optional<std::string> bytes = worker_->receive()) return deserialise<Reply>(*bytes);
    if (worker_->has_ended()) {
      const std::string note = "its process " + worker_->end();
      if (!watch_->compiles_ahead) return Casualty{watch_->contender.data(), note};
      // A kernel on a GPU cannot end a process, but the compiler can, over any of the coming problems.
      end_of_caution_ = ticket_->position + 1 + CompileAhead::problems_ahead;
      return Casualty{"", note};
    }
    if (!clock_.has_run_out(*watch_)) return std::nullopt;
    worker_->end();
    return Casualty{
        watch_->contender.data(),
        fmt::format("it did not end within {:.4g} seconds; --time-limit allows more", watch_->seconds_allowed.load())};
  }

  // Begins another try, unless there is nothing left to learn from one.
  std::optional<Reply> recover(Casualty casualty) {
    worker_.reset();
    if (is_starting_) {
      constexpr int most_starts = 3;
      if (++failed_starts_ == most_starts)
        return Fatal{Status::device_failed, "a worker cannot start: " + casualty.note};
    } else if (casualty.contender.empty() && ticket_->races) {
      // Nobody is to blame yet. A second try, in which the kernels go one by one, may pass or tell more.
      ticket_->races = false;
      warnings_.push_back(
          fmt::format("{} was begun again: {}", job_.name_of_problem(ticket_->position), casualty.note));
    } else if (std::ranges::count(ticket_->casualties, casualty.contender, &Casualty::contender) > 0) {
      return Finding{.obstacle = Finding::Obstacle::fault, .reason = casualty.note};  // Planning itself fails.
    } else {
      ticket_->casualties.push_back(std::move(casualty));
    }
    send_seat();
    return std::nullopt;
  }

  const Job& job_;
  std::shared_ptr<Watch> watch_ = make_shared_watch();
  StepClock clock_;
  std::optional<ChildProcess> worker_;
  Seat seat_;
  std::optional<Ticket> ticket_;  // The latest.
  std::vector<std::string> warnings_;
  bool is_busy_ = false, is_starting_ = false;
  int failed_starts_ = 0;
  std::int64_t end_of_caution_ = 0;  // Problems before this position do not compile ahead.
};

}  // namespace

std::unique_ptr<Lane> make_supervised_lane(const Job& job) { return std::make_unique<SupervisedLane>(job); }

}  // namespace stiletto::profiler

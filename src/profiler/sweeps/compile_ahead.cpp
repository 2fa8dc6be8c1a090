#include "profiler/sweeps/compile_ahead.h"

#include <sys/resource.h>

#include <algorithm>
#include <exception>
#include <iterator>
#include <system_error>
#include <utility>

#include "library/operation_state.h"
#include "runtime/cache.h"

namespace stiletto::profiler {
namespace {

// Lets go of a lock for the length of some work, whose failure is no news yet.
void try_unlocked(std::unique_lock<std::mutex>& lock, const std::function<void()>& work) {
  lock.unlock();
  try {
    work();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it fails again in its own row.
  }
  lock.lock();
}

}  // namespace

CompileAhead::CompileAhead(Planner planner, std::int64_t problem_count, Seat seat, int thread_count)
    : planner_(std::move(planner)), problem_count_(problem_count), seat_(seat), next_(seat.index) {
  try {
    while (std::ssize(threads_) < thread_count) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work.
  }
}

CompileAhead::~CompileAhead() {
  const std::lock_guard lock(mutex_);
  is_ending_ = true;
  has_news_.notify_all();
}

void CompileAhead::reach(std::int64_t position, std::span<const Operation> operations) {
  enqueue(operations, /*is_urgent=*/true);
  const std::lock_guard lock(mutex_);
  if (next_ <= position) next_ += ((position - next_) / seat_.count + 1) * seat_.count;
  horizon_ = std::min(position + 1 + problems_ahead, problem_count_);
  if (next_ < horizon_) has_news_.notify_one();
}

void CompileAhead::enqueue(std::span<const Operation> operations, bool is_urgent) {
  std::vector<KernelSource> fresh;
  for (const Operation& operation : operations) {
    for (KernelSource& source : Operation::State::of(operation).plan->sources()) {
      std::string key = cache_key(source);
      const std::lock_guard lock(mutex_);
      if (keys_.insert(std::move(key)).second) fresh.push_back(std::move(source));
    }
  }
  if (fresh.empty()) return;
  const std::lock_guard lock(mutex_);
  queue_.insert(is_urgent ? queue_.begin() : queue_.end(), std::move_iterator(fresh.begin()),
                std::move_iterator(fresh.end()));
  has_news_.notify_all();
}

void CompileAhead::work() {
  // On Linux this is the thread's own priority. Whoever launches and checks must never wait for a core.
  constexpr int niceness = 10;
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + niceness);
  std::unique_lock lock(mutex_);
  while (!is_ending_) {
    if (!queue_.empty()) {
      compile_next(lock);
    } else if (next_ < horizon_) {
      plan_next(lock);
    } else {
      has_news_.wait(lock);
    }
  }
}

void CompileAhead::plan_next(std::unique_lock<std::mutex>& lock) {
  const std::int64_t position = std::exchange(next_, next_ + seat_.count);
  if (next_ < horizon_) has_news_.notify_one();
  try_unlocked(lock, [&] { enqueue(planner_(position), /*is_urgent=*/false); });
}

void CompileAhead::compile_next(std::unique_lock<std::mutex>& lock) {
  const KernelSource source = std::move(queue_.front());
  queue_.pop_front();
  try_unlocked(lock, [&] { cached_cubin(source); });
}

}  // namespace stiletto::profiler

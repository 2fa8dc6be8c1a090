// The caller of parallel_for works on its own loop, and idle workers join it. No loop ever waits for a worker to
// become free, so nested and concurrent loops cannot deadlock.
#include "runtime/threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "runtime/characters.h"
#include "runtime/fail.h"
#include "runtime/host.h"

namespace stiletto {
namespace {

constexpr int most_threads = 4096;

// Waking a thread takes tens of microseconds, so a wait that may be as short does not sleep at once.
template <class Condition>
bool poll_briefly(const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

// One call of parallel_for. It lives on the caller's stack until its last helper has left.
struct Loop {
  const std::function<void(std::int64_t)>& task;
  std::int64_t count;
  int vacancies;  // For helpers; guarded by the pool's mutex.
  std::atomic<int> helpers = 0;
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure = nullptr;

  bool wants_help() const { return vacancies > 0 && next < count; }

  void run_tasks() noexcept {
    try {
      for (std::int64_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
};

class Pool {
 public:
  void run(Loop& loop) {
    open(loop);
    loop.run_tasks();
    close(loop);
  }

 private:
  void open(Loop& loop) {
    const int wanted = loop.vacancies;
    std::unique_lock lock(mutex_);
    grow_to(wanted);
    loops_.push_back(&loop);
    ++loops_opened_;
    const bool wants_everyone = wanted >= workers_;
    lock.unlock();
    if (wants_everyone) {
      loop_opened_.notify_all();
    } else {
      for (int worker = 0; worker < wanted; ++worker) loop_opened_.notify_one();
    }
  }

  void close(Loop& loop) {
    std::unique_lock lock(mutex_);
    std::erase(loops_, &loop);
    lock.unlock();
    const auto is_deserted = [&] { return loop.helpers == 0; };
    if (poll_briefly(is_deserted)) return;
    lock.lock();
    helper_left_.wait(lock, is_deserted);
  }

  void grow_to(int workers) {
    try {
      for (; workers_ < workers; ++workers_) std::thread([this] { work(); }).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work.
    }
  }

  [[noreturn]] void work() {
    std::unique_lock lock(mutex_);
    for (;;) {
      const auto found = std::ranges::find_if(loops_, &Loop::wants_help);
      if (found != loops_.end()) {
        help(**found, lock);
      } else {
        wait_for_a_loop(lock);
      }
    }
  }

  void help(Loop& loop, std::unique_lock<std::mutex>& lock) {
    --loop.vacancies;
    ++loop.helpers;
    lock.unlock();
    loop.run_tasks();
    lock.lock();
    if (--loop.helpers == 0) helper_left_.notify_all();
  }

  void wait_for_a_loop(std::unique_lock<std::mutex>& lock) {
    const auto has_news = [this, seen = loops_opened_.load()] { return loops_opened_ != seen; };
    lock.unlock();
    poll_briefly(has_news);
    lock.lock();
    loop_opened_.wait(lock, has_news);
  }

  std::mutex mutex_;
  std::condition_variable loop_opened_;
  std::condition_variable helper_left_;
  std::vector<Loop*> loops_;
  std::atomic<std::uint64_t> loops_opened_ = 0;
  int workers_ = 0;
};

// Never destroyed, since its workers never end. A forked child has none of them, and may have inherited a locked
// mutex, so it abandons the pool and starts another.
Pool& pool() {
  static std::atomic<Pool*> current = nullptr;
  if (Pool* existing = current) return *existing;
  pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
  auto fresh = std::make_unique<Pool>();
  Pool* rival = nullptr;
  return current.compare_exchange_strong(rival, fresh.get()) ? *fresh.release() : *rival;
}

}  // namespace

int thread_count() {
  const auto text = environment_variable("STILETTO_THREADS");
  if (!text) return host_core_count();
  const int count = number_in<int>(*text).value_or(0);
  if (count < 1 || count > most_threads)
    fail(Status::invalid_argument, "STILETTO_THREADS is '{}'; give a whole number from 1 to {}, or unset it", *text,
         most_threads);
  return count;
}

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  const auto threads = static_cast<int>(std::clamp<std::int64_t>(count, 1, thread_count()));
  Loop loop{.task = task, .count = count, .vacancies = threads - 1};
  if (threads > 1) {
    pool().run(loop);
  } else {
    loop.run_tasks();
  }
  if (loop.failure) std::rethrow_exception(loop.failure);
}

}  // namespace stiletto

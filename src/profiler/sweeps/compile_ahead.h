// Fills the kernel cache on spare cores while the GPU times.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "profiler/sweeps/messages.h"
#include "runtime/compiler.h"
#include "stiletto/operation.h"

namespace stiletto::profiler {

// The workers of a machine share its cache, so each compiles for its share of the coming problems, whoever will run
// them. Failures are left for a problem's own turn to find.
class CompileAhead {
 public:
  using Planner = std::function<std::vector<Operation>(std::int64_t position)>;  // Called from many threads.

  CompileAhead(Planner planner, std::int64_t problem_count, Seat seat, int thread_count);
  ~CompileAhead();  // Waits for the compilations that have begun.

  // The worker is now at this problem, whose kernels go first.
  void reach(std::int64_t position, std::span<const Operation> operations);

  static constexpr std::int64_t problems_ahead = 512;

 private:
  void work();
  void plan_next(std::unique_lock<std::mutex>& lock);
  void compile_next(std::unique_lock<std::mutex>& lock);
  void enqueue(std::span<const Operation> operations, bool is_urgent);

  Planner planner_;
  std::int64_t problem_count_;
  Seat seat_;

  std::mutex mutex_;
  std::condition_variable has_news_;
  std::int64_t next_ = 0, horizon_ = 0;  // The positions that are to be planned.
  std::deque<KernelSource> queue_;
  std::set<std::string> keys_;  // Of all that was ever queued.
  bool is_ending_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace stiletto::profiler

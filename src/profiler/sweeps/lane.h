// A way to have problems run, one at a time: in a worker process, in this one, or on another MPI rank.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>

#include "profiler/sweeps/job.h"
#include "profiler/sweeps/messages.h"

namespace stiletto::profiler {

class Lane {
 public:
  virtual ~Lane() = default;

  // The next request must wait for this one's reply, which is never a Casualty.
  virtual void send(const Request& request) = 0;
  // Nothing if the reply has not come. Time limits hold only if this is called a few times a second.
  virtual std::optional<Reply> receive() = 0;
  // Readable when there is news; negative for a lane that can only be asked.
  virtual int descriptor() const { return -1; }
};

using Lanes = std::span<const std::unique_ptr<Lane>>;

// Replaces a worker that crashes, hangs or spoils its GPU, and tries the problem again without whoever was to blame.
std::unique_ptr<Lane> make_supervised_lane(const Job& job);

// A fault ends the run.
std::unique_ptr<Lane> make_in_process_lane(const Job& job);

// Sleeps until one of the lanes may have news, or a signal comes. What can only be asked is asked less often the longer
// it has been quiet, so that waiting takes no core from anyone's timings.
void wait_for_news(Lanes lanes, std::chrono::steady_clock::time_point last_news, bool must_ask = false);

}  // namespace stiletto::profiler

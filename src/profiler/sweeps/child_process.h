#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "profiler/sweeps/frames.h"
#include "runtime/descriptor.h"

namespace stiletto::profiler {

// A fork of this process that answers messages. It ends with this object or with the thread that made it, however that
// ends, and leaves Ctrl-C to its parent. CUDA does not survive a fork, so the parent must never start the driver.
class ChildProcess {
 public:
  explicit ChildProcess(const std::function<std::string(std::string_view)>& answer);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  void send(std::string_view message) const;
  std::optional<std::string> receive() { return reader_->next(); }  // Does not wait.
  int descriptor() const { return socket_.get(); }                  // Readable when there is news.

  bool has_ended() const { return reader_->has_ended(); }
  // Kills it if need be, and says how it ended, such as "was killed by signal 11 (Segmentation fault)".
  std::string end();

 private:
  pid_t id_ = 0;
  Descriptor socket_;
  std::optional<FrameReader> reader_;
};

}  // namespace stiletto::profiler

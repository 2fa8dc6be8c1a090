#include "profiler/sweeps/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <system_error>
#include <utility>

#include "profiler/sweeps/interruption.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

[[noreturn]] void fail_to_start() {
  fail(Status::unavailable, "cannot start a worker process: {}; --in-process needs none",
       std::generic_category().message(errno));
}

// It never returns, so that nothing of the parent's is destroyed or flushed twice.
[[noreturn]] void be_child(pid_t parent, const Descriptor& socket,
                           const std::function<std::string(std::string_view)>& answer) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
  prctl(PR_SET_NAME, "stiletto worker");
  // Terminals and schedulers signal the whole group, and a worker that died of it would be taken for a faulty one.
  for (const int number : polite_signals) static_cast<void>(std::signal(number, SIG_IGN));
  // If memory runs out, the system should kill this process and not the one with the results.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  FrameReader reader(socket.get());
  while (const std::optional<std::string> message = reader.next())
    if (!socket.write_all(framed(answer(*message)))) break;
  _exit(0);
}

}  // namespace

ChildProcess::ChildProcess(const std::function<std::string(std::string_view)>& answer) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start();
  socket_ = Descriptor(ends[0]);
  const Descriptor other_end(ends[1]);
  // If it were ignored, which is inherited, the system would not keep how the child ended.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  static_cast<void>(std::fflush(stdout));
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) fail_to_start();
  if (id_ == 0) {
    socket_ = Descriptor();
    be_child(parent, other_end, answer);
  }
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  reader_.emplace(socket_.get());
}

ChildProcess::~ChildProcess() {
  if (id_ > 0) end();
}

// A child that is gone shows in has_ended().
void ChildProcess::send(std::string_view message) const { socket_.write_all(framed(message)); }

std::string ChildProcess::end() {
  const pid_t id = std::exchange(id_, 0);
  kill(id, SIGKILL);
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) continue;
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return "was killed, perhaps for lack of memory";
  return fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace stiletto::profiler

#pragma once

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <functional>
#include <iostream>
#include <vector>

namespace stiletto {

// Ends a child process, with status 0 unless `body` throws or fails an expectation.
[[noreturn]] inline void run_and_exit(const std::function<void()>& body) {
  alarm(120);
  testing::TestPartResultArray results;
  {
    const testing::ScopedFakeTestPartResultReporter collector(
        testing::ScopedFakeTestPartResultReporter::INTERCEPT_ALL_THREADS, &results);
    EXPECT_NO_THROW(body());
  }
  for (int index = 0; index < results.size(); ++index) std::cerr << results.GetTestPartResult(index);
  _exit(results.size() == 0 ? 0 : 1);
}

// Runs `body` in `count` copies of this process, which start together.
inline void expect_in_forks(int count, const std::function<void()>& body) {
  std::array<int, 2> gate = {};
  ASSERT_EQ(pipe(gate.data()), 0);
  std::fflush(nullptr);
  std::vector<pid_t> children(count);
  for (pid_t& child : children) {
    child = fork();
    if (child != 0) continue;
    close(gate[1]);
    char nothing = 0;
    if (read(gate[0], &nothing, 1) != 0) _exit(1);  // Returns when the parent closes its end.
    run_and_exit(body);
  }
  for (const int end : gate) close(end);
  for (const pid_t child : children) {
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
}

// Runs `body` in a new process, which has loaded neither the driver nor NVRTC unless this test did before the call.
inline void expect_in_new_process(const std::function<void()>& body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_and_exit(body), testing::ExitedWithCode(0), "");
}

// Makes this process's writes fail part of the way through, as on a full disk.
inline void limit_file_size(rlim_t bytes) {
  std::signal(SIGXFSZ, SIG_IGN);
  const rlimit limit = {bytes, bytes};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

}  // namespace stiletto

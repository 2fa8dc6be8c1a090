#include "runtime/host.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>

#include "runtime/files.h"
#include "runtime/memory.h"
#include "runtime/processes.h"
#include "runtime/shared_library.h"
#include "runtime/threads.h"
#include "support/errors.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

namespace fs = std::filesystem;

class Threads : public testing::Test {
 protected:
  // Ends only if `count` tasks run at the same time.
  static void meet(int count) {
    std::latch everyone(count);
    parallel_for(count, [&](std::int64_t) { everyone.arrive_and_wait(); });
  }

 private:
  ScopedVariable threads_{"STILETTO_THREADS", "4"};
};

TEST_F(Threads, EveryTaskRunsOnce) {
  for (const int count : {0, 1, 2, 3, 5, 1000}) {
    std::vector<std::atomic<int>> runs(count);
    parallel_for(count, [&](std::int64_t index) { ++runs.at(index); });
    EXPECT_EQ(std::ranges::count(runs, 1, [](const auto& run) { return run.load(); }), count);
  }
}

TEST_F(Threads, NestedAndConcurrentLoopsComplete) {
  std::atomic<int> total = 0;
  const auto nest = [&] {
    for (int round = 0; round < 100; ++round)
      parallel_for(5, [&](std::int64_t) { parallel_for(7, [&](std::int64_t) { ++total; }); });
  };
  {
    const std::array callers = {std::jthread(nest), std::jthread(nest), std::jthread(nest)};
  }
  EXPECT_EQ(total, 3 * 100 * 5 * 7);
}

TEST_F(Threads, AnExceptionReachesTheCallerAfterAllTasksHaveEnded) {
  std::atomic<int> running = 0;
  const auto task = [&](std::int64_t index) {
    if (index == 3) throw Error(Status::io_failed, "third");
    ++running;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    --running;
  };
  EXPECT_TRUE(fails_with(Status::io_failed, {"third"}, [&] { parallel_for(100, task); }));
  EXPECT_EQ(running, 0);
}

TEST_F(Threads, AllWorkTogetherAfterSleepingAndAfterAFork) {
  meet(4);
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  meet(4);
  expect_in_forks(2, [] { meet(4); });
}

TEST_F(Threads, ALowerLimitHoldsAfterThePoolHasGrown) {
  meet(4);
  const ScopedVariable two("STILETTO_THREADS", "2");
  std::atomic<int> running = 0;
  parallel_for(20, [&](std::int64_t) {
    EXPECT_LE(++running, 2);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    --running;
  });
}

TEST_F(Threads, TheCountComesFromTheEnvironment) {
  EXPECT_EQ(thread_count(), 4);
  for (const char* text : {"0", "-1", "two", "2x", "99999999999"}) {
    const ScopedVariable bad("STILETTO_THREADS", text);
    EXPECT_TRUE(fails_with(Status::invalid_argument, {"STILETTO_THREADS", text}, thread_count));
  }
  const ScopedVariable empty("STILETTO_THREADS", "");
  EXPECT_EQ(thread_count(), host_core_count());
}

TEST(HostMemory, MoreThanThereIsIsRefusedAtOnceOrInParts) {
  const auto is_refused = [](std::size_t bytes) {
    return fails_with(Status::out_of_memory, {"host", "asked for"}, [&] { allocate(Device::host(), bytes); });
  };
  EXPECT_TRUE(is_refused(SIZE_MAX));
  EXPECT_TRUE(is_refused(host_memory_bytes() + 1));
  auto part = allocate(Device::host(), 1 << 20);
  EXPECT_TRUE(is_refused(host_memory_bytes() - 1));
  part.reset();
  EXPECT_TRUE(fails_with(Status::out_of_memory, {"and 0 bytes of"}, [] { allocate(Device::host(), SIZE_MAX); }));
}

TEST(SharedLibrary, OpensTheFirstNameThatExistsAndNamesAMissingFunction) {
  EXPECT_FALSE(SharedLibrary::open(std::array<std::string, 1>{"libabsent.so"}));
  const auto library = SharedLibrary::open(std::array<std::string, 2>{"libabsent.so", "libm.so.6"});
  ASSERT_TRUE(library);
  double (*function)(double) = nullptr;
  library->bind(function, "sqrt");
  EXPECT_EQ(function(9), 3);
  EXPECT_TRUE(fails_with(Status::unavailable, {"libm.so.6", "absent"}, [&] { library->bind(function, "absent"); }));
}

class Files : public testing::Test {
 protected:
  auto file_count() const { return std::distance(fs::directory_iterator(folder.path()), {}); }

  ScratchFolder folder;
  fs::path file = folder.path() / "file";
};

TEST_F(Files, AnyBytesSurvive) {
  for (const std::string& contents : {std::string(100'000, 'x'), std::string("a\0\r\nb", 5), std::string()}) {
    write_file_atomically(file, contents);
    EXPECT_EQ(read_file(file), contents);
  }
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, ErrorsNameThePathAndTheReason) {
  EXPECT_TRUE(fails_with(Status::io_failed, {file.native(), "No such file"}, [&] { read_file(file); }));
  EXPECT_TRUE(fails_with(Status::io_failed, {"directory"}, [&] { read_file(folder.path()); }));
  EXPECT_TRUE(fails_with(Status::io_failed, {"file/x", "No such"}, [&] { write_file_atomically(file / "x", "a"); }));
  EXPECT_TRUE(fails_with(Status::io_failed, {"directory"}, [&] { write_file_atomically(folder.path(), "a"); }));
}

TEST_F(Files, AFullDiskLeavesTheOldContents) {
  write_file_atomically(file, "old");
  expect_in_forks(1, [&] {
    limit_file_size(100);
    for (const int bytes : {200, 100'000})
      EXPECT_TRUE(fails_with(Status::io_failed, {}, [&] { write_file_atomically(file, std::string(bytes, 'x')); }));
  });
  EXPECT_EQ(read_file(file), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, ReadersNeverSeeAPart) {
  expect_in_forks(4, [&] {
    constexpr int bytes = 200'000;
    for (int round = 0; round < 20; ++round) {
      write_file_atomically(file, std::string(bytes, static_cast<char>(getpid())));
      const std::string contents = read_file(file);
      ASSERT_TRUE(contents == std::string(bytes, contents[0]));
    }
  });
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, LinksPermissionsAndPipesStayWhatTheyAre) {
  const fs::path link = folder.path() / "link";
  fs::create_symlink("file", link);
  write_file_atomically(link, "old");
  fs::permissions(file, fs::perms::owner_all);
  write_file_atomically(link, "new");
  EXPECT_EQ(read_file(file), "new");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_all);

  const fs::path pipe = folder.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const int reader = open(pipe.c_str(), O_RDONLY | O_NONBLOCK);
  write_file_atomically(pipe, "abc");
  std::array<char, 8> received = {};
  EXPECT_EQ(read(reader, received.data(), received.size()), 3);
  close(reader);
}

}  // namespace
}  // namespace stiletto

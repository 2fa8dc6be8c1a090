#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "runtime/descriptor.h"

namespace stiletto::profiler {

// A report's file, which is whole after every write, even after one that fails.
class OutputFile {
 public:
  enum class Opening { replace, append };

  // Throws Status::invalid_argument if it cannot be opened.
  OutputFile(std::string path, Opening opening);

  // Throws as the constructor would, but leaves what is at `path` as it is.
  static void check(const std::string& path);

  const std::string& path() const { return path_; }
  bool is_regular() const { return is_regular_; }  // And not a pipe or a device.
  std::int64_t size() const;

  // The `ending` closes what the text leaves open, until the next write takes its place. Only a regular file gets it.
  // Throws Status::io_failed.
  void write(std::string_view text, std::string_view ending = {});

  // Replaces the last `count` of its `total` bytes by what `write_tail` writes, in one step; nothing can be written
  // afterwards. False, with no change, if the file has another size or another run is appending to it.
  bool replace_tail(std::int64_t count, std::int64_t total, const std::function<void(OutputFile&)>& write_tail);

 private:
  std::string path_;
  Descriptor file_;
  bool is_regular_ = false;
  std::string ending_;
};

}  // namespace stiletto::profiler

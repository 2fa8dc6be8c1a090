#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace stiletto::profiler {

// A report's file, which is whole after every write.
class OutputFile {
 public:
  enum class Opening { replace, append };

  // Throws Status::invalid_argument if it cannot be opened.
  OutputFile(std::string path, Opening opening);

  // Throws as the constructor would, but leaves what is at `path` as it is.
  static void check(const std::string& path);

  const std::string& path() const { return path_; }

  // The `ending` closes what the text leaves open, until the next write takes its place. A pipe gets none.
  void write(std::string_view text, std::string_view ending = {});

 private:
  struct Close {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  std::string path_;
  std::unique_ptr<std::FILE, Close> file_;
  bool can_seek_ = false;
};

}  // namespace stiletto::profiler

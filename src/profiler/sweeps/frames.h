// Messages in a stream of bytes. Each has its length and a digest in front, so that a part is never taken for a whole.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stiletto::profiler {

std::string framed(std::string_view message);

class FrameReader {
 public:
  explicit FrameReader(int descriptor) : descriptor_(descriptor) {}

  // Nothing once the stream has ended or is damaged, or if a descriptor that does not block has no whole frame yet.
  std::optional<std::string> next();

  bool has_ended() const { return has_ended_; }
  std::int64_t bytes_taken() const { return bytes_taken_; }  // By whole frames.

 private:
  bool fill_to(std::size_t size);

  int descriptor_;
  std::string buffer_;
  std::int64_t bytes_taken_ = 0;
  bool has_ended_ = false;
};

}  // namespace stiletto::profiler

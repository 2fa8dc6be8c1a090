#include "profiler/sweeps/frames.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>

#include "runtime/digest.h"

namespace stiletto::profiler {
namespace {

constexpr std::size_t length_digits = 8, frame_head_bytes = length_digits + digest_length;

}  // namespace

std::string framed(std::string_view message) {
  return fmt::format("{:0{}x}{}", message.size(), length_digits, digest(message)).append(message);
}

bool FrameReader::fill_to(std::size_t size) {
  while (buffer_.size() < size && !has_ended_) {
    std::array<char, 4096> chunk;
    const ssize_t count = read(descriptor_, chunk.data(), chunk.size());
    if (count < 0 && errno == EAGAIN) break;
    if (count > 0) buffer_.append(chunk.data(), count);
    has_ended_ = count == 0 || (count < 0 && errno != EINTR);
  }
  return buffer_.size() >= size;
}

std::optional<std::string> FrameReader::next() {
  if (!fill_to(frame_head_bytes)) return std::nullopt;
  std::size_t length = 0;
  std::from_chars(buffer_.data(), buffer_.data() + length_digits, length, 16);
  if (!fill_to(frame_head_bytes + length)) return std::nullopt;
  std::string message = buffer_.substr(frame_head_bytes, length);
  if (buffer_.compare(length_digits, digest_length, digest(message)) != 0) {
    has_ended_ = true;
    return std::nullopt;
  }
  buffer_.erase(0, frame_head_bytes + length);
  bytes_taken_ += static_cast<std::int64_t>(frame_head_bytes + length);
  return message;
}

}  // namespace stiletto::profiler

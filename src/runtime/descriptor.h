#pragma once

#include <unistd.h>

#include <cstddef>
#include <string_view>
#include <utility>

namespace stiletto {

// Owns an open file or socket.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }

  // How much was written. If that is not all, errno says why. A closed socket raises no signal.
  std::size_t write(std::string_view bytes) const;
  bool write_all(std::string_view bytes) const { return write(bytes) == bytes.size(); }

 private:
  int number_;
};

}  // namespace stiletto

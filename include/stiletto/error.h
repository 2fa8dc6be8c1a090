#pragma once

#include <stdexcept>
#include <string>

namespace stiletto {

enum class Status {
  invalid_argument,  // The call cannot be right on any machine.
  not_supported,     // The call makes sense, but the chosen back end cannot serve it.
  unavailable,       // A GPU, its driver, NVRTC or a peer library is missing.
  out_of_memory,
  compilation_failed,
  device_failed,  // The driver reported an error.
  io_failed,
};

// The one exception that Stiletto throws. Its message names the argument, the value and the remedy.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}

  Status status() const noexcept { return status_; }

 private:
  Status status_;
};

}  // namespace stiletto

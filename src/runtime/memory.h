#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "stiletto/device.h"

namespace stiletto {

// Memory that starts on 256 bytes and is freed with its last owner; null for 0 bytes.
// Throws Status::out_of_memory, saying how much was asked and how much there is.
std::shared_ptr<void> allocate(Device device, std::size_t bytes);

// The same, but taken and returned in the order of `stream`: it never synchronises, and works during graph capture.
std::shared_ptr<void> allocate_in_stream(Device device, std::size_t bytes, Stream stream);

// Both follow the work on the default stream, and return when they are done.
void copy_bytes(const void* from, Device from_device, void* to, Device to_device, std::size_t bytes);
void fill_bytes(void* to, Device device, std::uint8_t value, std::size_t bytes);

}  // namespace stiletto

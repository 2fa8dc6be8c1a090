#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace stiletto {

// Both throw Status::io_failed, with the path and the system's reason.
std::string read_file(const std::filesystem::path& path);

// Readers see the old contents or the new, never a part, however many threads and processes write. A failure leaves
// the old contents. A symbolic link is followed; a pipe or a device is written in place. The folder must exist.
void write_file_atomically(const std::filesystem::path& path, std::string_view contents);

}  // namespace stiletto

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace stiletto {

// "stiletto" in the folder that an XDG variable names, or else in its default under HOME. Empty if neither is set.
std::filesystem::path user_folder(const char* xdg_variable, std::string_view under_home);

// Both throw Status::io_failed, with the path and the system's reason.
std::string read_file(const std::filesystem::path& path);

// Readers see the old contents or the new, never a part, however many threads and processes write. A failure leaves
// the old contents. A symbolic link is followed; a pipe or a device is written in place. The folder must exist.
void write_file_atomically(const std::filesystem::path& path, std::string_view contents);

}  // namespace stiletto

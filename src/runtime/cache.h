// Compiled kernels on disk, one file each, named for everything that shapes the code except NVRTC's version: a hit
// never loads NVRTC, so a cache that was filled ahead serves a machine without it.
//
// Processes take no locks. Two may compile the same kernel, but each publishes a whole file in one step, and a file
// that fails its checksum counts as missing.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/compiler.h"

namespace stiletto {

// STILETTO_CACHE, or else "stiletto" in XDG_CACHE_HOME or in ~/.cache, as they are now. Empty if none is set.
std::filesystem::path cache_folder();

// A digest of the source, the embedded headers, the options and the target.
std::string cache_key(const KernelSource& source);

// From the disk, or else compiled and stored. Threads that ask for one source share one compilation. What the folder
// cannot take is kept in memory.
std::string cached_cubin(const KernelSource& source);

// Compiles afresh and replaces the entry, for one that is intact but of no use to this driver.
std::string rebuild_cubin(const KernelSource& source);

std::filesystem::path cache_entry_path(const KernelSource& source);
std::optional<std::string> read_cache_entry(const KernelSource& source);     // Nothing if missing or damaged.
bool write_cache_entry(const KernelSource& source, std::string_view cubin);  // False if the folder cannot take it.

}  // namespace stiletto

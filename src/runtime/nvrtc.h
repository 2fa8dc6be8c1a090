// The part of NVRTC that Stiletto uses. A test holds every declaration against NVIDIA's header.
#pragma once

#include <cstddef>

namespace stiletto::nvrtc {

enum class Result { success = 0 };

struct Program;

// Name, parameters.
#define STILETTO_NVRTC_ENTRY_POINTS(X)                                                                    \
  X(nvrtcVersion, int*, int*)                                                                             \
  X(nvrtcGetNumSupportedArchs, int*)                                                                      \
  X(nvrtcGetSupportedArchs, int*)                                                                         \
  X(nvrtcCreateProgram, Program**, const char*, const char*, int, const char* const*, const char* const*) \
  X(nvrtcDestroyProgram, Program**)                                                                       \
  X(nvrtcCompileProgram, Program*, int, const char* const*)                                               \
  X(nvrtcGetProgramLogSize, Program*, std::size_t*)                                                       \
  X(nvrtcGetProgramLog, Program*, char*)                                                                  \
  X(nvrtcGetPTXSize, Program*, std::size_t*)                                                              \
  X(nvrtcGetPTX, Program*, char*)                                                                         \
  X(nvrtcGetCUBINSize, Program*, std::size_t*)                                                            \
  X(nvrtcGetCUBIN, Program*, char*)

struct Library {
  int major = 0;
  int minor = 0;

  const char* (*nvrtcGetErrorString)(Result) = nullptr;
#define STILETTO_DECLARE(name, ...) Result (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
  STILETTO_NVRTC_ENTRY_POINTS(STILETTO_DECLARE)
#undef STILETTO_DECLARE

  bool is_at_least(int wanted_major, int wanted_minor) const {
    return major != wanted_major ? major > wanted_major : minor >= wanted_minor;
  }
};

// Loaded on first use; null when NVRTC 12 or later is not installed.
const Library* library();

}  // namespace stiletto::nvrtc

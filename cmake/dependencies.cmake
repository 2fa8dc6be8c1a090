# Each dependency is found installed, or else fetched at a pinned release and built with the project.
include(FetchContent)

find_package(Threads REQUIRED)

# `package` is the name that find_package knows. The remaining arguments are build options to turn off.
function(stiletto_fetch package repository revision)
  # These let plain variables stand in for a dependency's options, and for its cache entries.
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
  foreach(option IN LISTS ARGN ITEMS BUILD_SHARED_LIBS BUILD_TESTING)
    set(${option} OFF)
  endforeach()
  message(STATUS "${package} is not installed; fetching ${repository} at ${revision}")
  FetchContent_Declare(${package} URL https://github.com/${repository}/archive/${revision}.tar.gz SYSTEM)
  FetchContent_MakeAvailable(${package})
endfunction()

# A macro, because packages may define variables that their targets need.
macro(stiletto_require package oldest_version)
  find_package(${package} ${oldest_version} CONFIG QUIET)
  if(NOT ${package}_FOUND)
    stiletto_fetch(${package} ${ARGN})
  endif()
endmacro()

stiletto_require(fmt 9 fmtlib/fmt 9.1.0 FMT_INSTALL)
stiletto_require(nlohmann_json 3.11 nlohmann/json v3.11.3)

stiletto_require(hwy 1.0.3 google/highway 1.0.7 HWY_ENABLE_CONTRIB HWY_ENABLE_EXAMPLES HWY_ENABLE_INSTALL
                 HWY_ENABLE_TESTS)
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()

# The dependencies that are linked, and not only included. Each has the target <package>::<package>.
set(stiletto_linked_packages fmt hwy)

# xxHash is used as a single header, which distributions ship without a CMake package.
find_path(STILETTO_XXHASH_HEADERS xxhash.h)
if(NOT STILETTO_XXHASH_HEADERS)
  stiletto_fetch(xxhash Cyan4973/xxHash v0.8.2)
  FetchContent_GetProperties(xxhash SOURCE_DIR STILETTO_XXHASH_HEADERS)
endif()
add_library(xxhash::xxhash INTERFACE IMPORTED)
target_include_directories(xxhash::xxhash INTERFACE ${STILETTO_XXHASH_HEADERS})
target_compile_definitions(xxhash::xxhash INTERFACE XXH_INLINE_ALL)

if(STILETTO_BUILD_PYTHON OR (PROJECT_IS_TOP_LEVEL AND NOT DEFINED STILETTO_BUILD_PYTHON))
  # FindPython and nanobind would keep what they learned of another interpreter.
  if(PROJECT_IS_TOP_LEVEL AND NOT "${Python_EXECUTABLE}" STREQUAL "${STILETTO_LAST_PYTHON}")
    get_cmake_property(stale CACHE_VARIABLES)
    list(FILTER stale INCLUDE REGEX "^(_Python_|NB_|nanobind_DIR)")
    foreach(name IN LISTS stale)
      unset(${name} CACHE)
    endforeach()
    set(STILETTO_LAST_PYTHON "${Python_EXECUTABLE}" CACHE INTERNAL "")
  endif()
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  if(Python_FOUND)
    # A release's archive lacks nanobind's submodules, so it is never fetched.
    execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_folder
                    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_package(nanobind CONFIG QUIET HINTS ${nanobind_folder})
  endif()
endif()
option(STILETTO_BUILD_PYTHON "Build the Python package" ${nanobind_FOUND})
if(STILETTO_BUILD_PYTHON AND NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.10 or later with its headers; install python3-dev")
elseif(STILETTO_BUILD_PYTHON AND NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python package needs nanobind; run: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

if(STILETTO_BUILD_TESTS)
  stiletto_require(GTest 1.12 google/googletest v1.14.0 INSTALL_GTEST)
  # RapidCheck has neither versions nor releases.
  stiletto_require(rapidcheck "" emil-e/rapidcheck ff6af6fc683159deb51c543b065eba14dfcf329b)
  # MPFR is the oracle for rounding. It has no CMake build, so it is never fetched.
  find_path(STILETTO_MPFR_HEADERS mpfr.h)
  find_library(STILETTO_MPFR_LIBRARY NAMES libmpfr.a mpfr)
  find_library(STILETTO_GMP_LIBRARY NAMES libgmp.a gmp)
endif()

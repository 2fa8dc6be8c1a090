cmake_minimum_required(VERSION 3.25)
project(stiletto VERSION 0.1.0 DESCRIPTION "Mixed-precision matrix multiplication, compiled at run time" LANGUAGES CXX)

option(STILETTO_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(STILETTO_INSTALL "Install the library, its headers and the commands" ${PROJECT_IS_TOP_LEVEL})
option(STILETTO_BUILD_FUZZERS "Build the libFuzzer programs, with Clang" OFF)
option(STILETTO_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
option(STILETTO_BATCHED "Compile neighbouring sources as one unit: a quicker first build, and slower later ones" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/dependencies.cmake) # Also has the option STILETTO_BUILD_PYTHON, whose default depends on what it finds.
include(cmake/batches.cmake)
include(cmake/device_headers.cmake)
include(cmake/page.cmake)

# Gives `target` the sources of the named folders, and the settings that all of our code shares.
function(stiletto_add_folders target)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
  endforeach()
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:fmt::fmt>)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                                           $<$<BOOL:${STILETTO_WARNINGS_AS_ERRORS}>:-Werror>)
  if(STILETTO_BATCHED)
    stiletto_batch_later(${target})
  endif()
endfunction()

add_library(stiletto STATIC)
add_library(stiletto::stiletto ALIAS stiletto)
stiletto_add_folders(stiletto src/runtime src/numeric src/tensor src/quantize src/files src/epilogue src/problem
                     src/reference src/prepare src/convolution src/cpu src/gpu src/gpu/hopper src/gpu/portable
                     src/gpu/standalone src/library)
# At -O2 GCC would leave its plain loops scalar.
set_source_files_properties(src/quantize/host.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
stiletto_embed_device_headers(stiletto)
target_compile_features(stiletto PUBLIC cxx_std_20)
target_include_directories(stiletto PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(stiletto PRIVATE "$<BUILD_INTERFACE:hwy::hwy;xxhash::xxhash;nlohmann_json::nlohmann_json>"
                                       Threads::Threads ${CMAKE_DL_LIBS})

add_library(stiletto_profiling STATIC)
stiletto_add_folders(stiletto_profiling src/peers src/profiler src/profiler/names src/profiler/reports
                     src/profiler/sweeps)
stiletto_embed_page(stiletto_profiling)
target_link_libraries(stiletto_profiling PUBLIC stiletto PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(src/profiler/help.cpp PROPERTIES COMPILE_DEFINITIONS STILETTO_VERSION="${PROJECT_VERSION}")

# Under the name stiletto_profiler the program is `stiletto profile`.
add_executable(stiletto_program)
stiletto_add_folders(stiletto_program src/cli)
set_target_properties(stiletto_program PROPERTIES OUTPUT_NAME stiletto)
target_link_libraries(stiletto_program PRIVATE stiletto_profiling)
add_custom_command(TARGET stiletto_program POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink stiletto $<TARGET_FILE:stiletto_program>_profiler)

include(cmake/mpi.cmake) # -DSTILETTO_MPI=OFF leaves MPI out, and ON insists on it.
if(STILETTO_INSTALL)
  include(cmake/install.cmake)
endif()
if(STILETTO_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(STILETTO_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(STILETTO_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()

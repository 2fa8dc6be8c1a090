# Each folder here becomes one program, <folder>_tests.
include(GoogleTest)

file(GLOB test_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)

# Where NVIDIA's headers are installed, tests hold our declarations against them.
find_path(STILETTO_CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda
          PATH_SUFFIXES include)

add_library(test_environment OBJECT support/environment.cpp)
add_library(test_cases STATIC)
stiletto_add_folders(test_cases)
target_sources(test_cases PRIVATE support/case_description.cpp support/gemm_case.cpp support/gemm_case_groups.cpp)
target_include_directories(test_cases PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(test_cases PRIVATE -O0)
target_link_libraries(test_cases PRIVATE stiletto)

foreach(folder IN LISTS folders)
  add_executable(${folder}_tests)
  stiletto_add_folders(${folder}_tests ${folder})
  target_include_directories(${folder}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  if(STILETTO_CUDA_HEADERS)
    target_include_directories(${folder}_tests SYSTEM PRIVATE ${STILETTO_CUDA_HEADERS})
  endif()
  target_compile_options(${folder}_tests PRIVATE -O0) # The library does the work; optimising tests only slows the build.
  target_link_libraries(${folder}_tests PRIVATE test_cases stiletto test_environment GTest::gmock GTest::gtest_main rapidcheck)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST
                       PROPERTIES ENVIRONMENT STILETTO_CACHE=${PROJECT_BINARY_DIR}/kernel-cache)
endforeach()

add_subdirectory(netlib)
include(manual/examples.cmake)

target_link_libraries(profiler_tests PRIVATE stiletto_profiling nlohmann_json::nlohmann_json)
add_dependencies(profiler_tests stiletto_program)
add_dependencies(cli_tests stiletto_program)

# The tests check these pages of the manual. They carry them along, so that they need no source tree.
foreach(name epilogues support)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/${name}.md)
  file(READ ${PROJECT_SOURCE_DIR}/docs/${name}.md page)
  file(CONFIGURE OUTPUT pages/${name}_page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
endforeach()
target_include_directories(gemm_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/pages)
target_link_libraries(gemm_tests PRIVATE stiletto_profiling)

target_link_libraries(numeric_tests PRIVATE hwy::hwy)
if(STILETTO_MPFR_HEADERS AND STILETTO_MPFR_LIBRARY AND STILETTO_GMP_LIBRARY)
  target_include_directories(numeric_tests SYSTEM PRIVATE ${STILETTO_MPFR_HEADERS})
  target_link_libraries(numeric_tests PRIVATE ${STILETTO_MPFR_LIBRARY} ${STILETTO_GMP_LIBRARY})
  # These two make tens of millions of comparisons.
  set_source_files_properties(numeric/oracle.cpp numeric/rounding_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
else()
  message(WARNING "MPFR is not installed, so the tests of rounding and of text are left out; install libmpfr-dev")
  set_source_files_properties(numeric/oracle.cpp numeric/rounding_test.cpp numeric/text_test.cpp
                              PROPERTIES HEADER_FILE_ONLY ON)
endif()

# The tests of all that has code of its own for each kind of processor. That code is optimised, as in a release.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  file(GLOB vector_sources ${PROJECT_SOURCE_DIR}/src/cpu/*.cpp ${PROJECT_SOURCE_DIR}/src/numeric/*.cpp)
  set_source_files_properties(${vector_sources} TARGET_DIRECTORY stiletto PROPERTIES COMPILE_OPTIONS -O2)
  add_custom_target(test_under_emulator COMMAND cpu_tests COMMAND numeric_tests USES_TERMINAL)
endif()

# Each NAME_fuzzer.cpp is a libFuzzer program, with its first inputs in seeds/NAME. `make fuzz` runs them.

# Only the folders that the parsers need: instrumenting the engines would take minutes.
add_library(stiletto_parsers STATIC)
set(parser_folders runtime numeric tensor quantize files epilogue)
list(TRANSFORM parser_folders PREPEND ${PROJECT_SOURCE_DIR}/src/)
stiletto_add_folders(stiletto_parsers ${parser_folders})
stiletto_embed_device_headers(stiletto_parsers)
target_compile_definitions(stiletto_parsers PRIVATE STILETTO_VERSION="${PROJECT_VERSION}")
target_include_directories(stiletto_parsers PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(stiletto_parsers PUBLIC fmt::fmt hwy::hwy xxhash::xxhash nlohmann_json::nlohmann_json
                                              Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE stiletto_parsers)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()

add_library(conversion_benchmark MODULE conversion.cpp)
set_target_properties(conversion_benchmark PROPERTIES PREFIX "")
target_include_directories(conversion_benchmark PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(conversion_benchmark PRIVATE stiletto)

add_executable(quantization_benchmark quantization.cpp)
stiletto_add_folders(quantization_benchmark)
target_link_libraries(quantization_benchmark PRIVATE stiletto_profiling)

add_executable(first_call first_call.cpp)
target_include_directories(first_call PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(first_call PRIVATE stiletto)

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME BenchmarkSuite COMMAND Python3::Interpreter -B -m unittest tests/suite_test.py
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(BenchmarkSuite PROPERTIES ENVIRONMENT STILETTO_BUILD=${PROJECT_BINARY_DIR})
endif()

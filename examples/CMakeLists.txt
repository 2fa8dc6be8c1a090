add_executable(fp8_linear fp8_linear.cpp)
target_link_libraries(fp8_linear PRIVATE stiletto::stiletto)

add_test(NAME Example.Fp8Linear COMMAND fp8_linear)
set_tests_properties(Example.Fp8Linear PROPERTIES ENVIRONMENT STILETTO_CACHE=${PROJECT_BINARY_DIR}/kernel-cache)

add_library(conversion_benchmark MODULE conversion.cpp)
set_target_properties(conversion_benchmark PROPERTIES PREFIX "")
target_include_directories(conversion_benchmark PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(conversion_benchmark PRIVATE stiletto)

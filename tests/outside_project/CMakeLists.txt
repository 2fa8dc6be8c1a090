# A user's project, which scripts/check-packaging builds: with an installed Stiletto, or with -DSTILETTO_SOURCE=FOLDER.
cmake_minimum_required(VERSION 3.25)
project(outside_project LANGUAGES CXX)

if(STILETTO_SOURCE)
  add_subdirectory(${STILETTO_SOURCE} stiletto EXCLUDE_FROM_ALL)
else()
  find_package(stiletto 0.1 REQUIRED)
endif()

add_executable(fp8_linear fp8_linear.cpp)
target_link_libraries(fp8_linear PRIVATE stiletto::stiletto)

# Netlib's level-3 test programs, with Stiletto in the place of their BLAS.
find_program(STILETTO_NETLIB_PROGRAM xblat3s PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib PATH_SUFFIXES blas)
if(NOT STILETTO_NETLIB_PROGRAM)
  message(WARNING "Netlib's test programs are not installed, so their tests are left out; install libblas-test")
  return()
endif()
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}" MATCHES "-fsanitize" OR CMAKE_CROSSCOMPILING)
  return() # The installed programs could not load such a library.
endif()

add_library(fortran_blas SHARED)
stiletto_add_folders(fortran_blas .)
set_target_properties(fortran_blas PROPERTIES OUTPUT_NAME blas SOVERSION 3)
target_compile_options(fortran_blas PRIVATE -O0)
target_link_libraries(fortran_blas PRIVATE stiletto)

cmake_path(GET STILETTO_NETLIB_PROGRAM PARENT_PATH programs)
foreach(precision s d c z)
  add_test(NAME Netlib.xblat3${precision}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${programs}/xblat3${precision} $<TARGET_FILE_DIR:fortran_blas>)
endforeach()

# The profiler's use of MPI is a module beside the program, which loads it only when it is started on several ranks.
# Nothing else depends on MPI. A wheel cannot know a cluster's MPI, so it has no such module.
set(MPI_CXX_SKIP_MPICXX ON)
if(STILETTO_MPI)
  find_package(MPI REQUIRED COMPONENTS CXX)
elseif(NOT DEFINED STILETTO_MPI AND PROJECT_IS_TOP_LEVEL AND NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  # Not an option with a default, which would outlast the installation of MPI.
  find_package(MPI QUIET COMPONENTS CXX)
else()
  set(MPI_FOUND OFF)
endif()

if(NOT MPI_FOUND)
  file(REMOVE ${PROJECT_BINARY_DIR}/stiletto_mpi.so)
  return()
endif()

add_library(stiletto_mpi MODULE)
stiletto_add_folders(stiletto_mpi src/profiler/mpi)
set_target_properties(stiletto_mpi PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(stiletto_mpi PRIVATE MPI::MPI_CXX)
add_dependencies(stiletto_program stiletto_mpi)
if(STILETTO_INSTALL)
  # Where the program looks, from its own folder.
  include(GNUInstallDirs)
  cmake_path(SET folder NORMALIZE ${CMAKE_INSTALL_BINDIR}/../lib/stiletto)
  install(TARGETS stiletto_mpi DESTINATION ${folder})
endif()

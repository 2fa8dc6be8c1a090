# The module stiletto._core, and beside it in the build tree the package's Python files: PYTHONPATH=build/python works.
nanobind_add_module(stiletto_core NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS)
stiletto_add_folders(stiletto_core bindings)
target_link_libraries(stiletto_core PRIVATE stiletto)
target_compile_definitions(stiletto_core PRIVATE STILETTO_VERSION="${PROJECT_VERSION}")
target_link_options(stiletto_core PRIVATE LINKER:--exclude-libs,ALL) # Others in the process have their own fmt.
set(package ${CMAKE_CURRENT_BINARY_DIR}/stiletto)
set_target_properties(stiletto_core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)

file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/stiletto CONFIGURE_DEPENDS stiletto/*.py stiletto/*.pyi
     stiletto/py.typed)
foreach(file IN LISTS files)
  add_custom_command(
    OUTPUT ${package}/${file}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/stiletto/${file} ${package}/${file}
    DEPENDS stiletto/${file}
    COMMENT "Copying stiletto/${file}")
endforeach()
list(TRANSFORM files PREPEND ${package}/)
add_custom_target(stiletto_python ALL DEPENDS ${files})
add_dependencies(stiletto_python stiletto_core)

# The package carries the shared libraries that it links. It also looks where NVIDIA's wheels put NVRTC.
set(library_folders lib ../nvidia/cu13/lib ../nvidia/cuda_nvrtc/lib)
list(TRANSFORM library_folders PREPEND $ORIGIN/ OUTPUT_VARIABLE from_package)
list(TRANSFORM library_folders PREPEND $ORIGIN/../ OUTPUT_VARIABLE from_bin)
set_target_properties(stiletto_core PROPERTIES BUILD_RPATH "${from_package}" INSTALL_RPATH "${from_package}")
foreach(name IN LISTS stiletto_linked_packages)
  get_target_property(type ${name}::${name} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    set(file $<TARGET_FILE:${name}::${name}>)
    set(soname $<TARGET_SONAME_FILE_NAME:${name}::${name}>)
    add_custom_command(TARGET stiletto_core POST_BUILD COMMAND ${CMAKE_COMMAND} -E make_directory ${package}/lib
                       COMMAND ${CMAKE_COMMAND} -E copy_if_different ${file} ${package}/lib/${soname})
  endif()
endforeach()

if(SKBUILD)
  set_target_properties(stiletto_program PROPERTIES INSTALL_RPATH "${from_bin}")
  install(TARGETS stiletto_core DESTINATION stiletto COMPONENT python)
  install(TARGETS stiletto_program DESTINATION stiletto/bin COMPONENT python)
  install(DIRECTORY ${package}/lib DESTINATION stiletto COMPONENT python OPTIONAL)
  include(${PROJECT_SOURCE_DIR}/cmake/licenses.cmake)
endif()

# `cmake --install` gives the commands, and the library for `find_package(stiletto)`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The library is static, so whoever links it links these too: an installed one through its own package, and one that
# was fetched from a copy in a folder of ours.
set(find_dependencies "find_dependency(Threads)")
foreach(name IN LISTS stiletto_linked_packages)
  if(${name}_FOUND)
    string(APPEND find_dependencies "\nfind_dependency(${name} ${${name}_VERSION} CONFIG HINTS \"${${name}_DIR}\")")
    target_link_libraries(stiletto INTERFACE $<INSTALL_INTERFACE:$<LINK_ONLY:${name}::${name}>>)
  else()
    set(folder ${CMAKE_INSTALL_LIBDIR}/stiletto)
    install(FILES $<TARGET_FILE:${name}> DESTINATION ${folder} RENAME lib${name}.a)
    target_link_libraries(stiletto INTERFACE $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${folder}/lib${name}.a>)
  endif()
endforeach()

install(TARGETS stiletto EXPORT stiletto INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/stiletto TYPE INCLUDE)
install(TARGETS stiletto_program)
install(PROGRAMS $<TARGET_FILE:stiletto_program>_profiler TYPE BIN)

set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/stiletto)
install(EXPORT stiletto NAMESPACE stiletto:: FILE stiletto-targets.cmake DESTINATION ${folder})
file(CONFIGURE OUTPUT stiletto-config.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
@find_dependencies@
include(${CMAKE_CURRENT_LIST_DIR}/stiletto-targets.cmake)
]])
write_basic_package_version_file(stiletto-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/stiletto-config.cmake ${PROJECT_BINARY_DIR}/stiletto-config-version.cmake
        DESTINATION ${folder})

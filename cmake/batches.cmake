# Most of a source's compilation goes into headers and template instances that its neighbours need too. So with
# STILETTO_BATCHED, neighbours are compiled as one unit: the last of them, with -include for the others. Unlike CMake's
# unity builds this generates no file, so that ccache finds the same unit from any build folder.

function(stiletto_batch_sources target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^/")
  foreach(source IN LISTS sources)
    foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS GENERATED HEADER_FILE_ONLY)
      get_source_file_property(is_special ${source} ${property})
      if(is_special)
        list(REMOVE_ITEM sources ${source})
      endif()
    endforeach()
  endforeach()

  find_program(STILETTO_PYTHON python3 REQUIRED)
  execute_process(COMMAND ${STILETTO_PYTHON} ${PROJECT_SOURCE_DIR}/scripts/batches.py ${sources}
                  OUTPUT_VARIABLE lines COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]+" batches "${lines}")
  foreach(batch IN LISTS batches)
    string(REPLACE "\t" ";" others "${batch}")
    list(POP_BACK others last)
    if(others)
      set_source_files_properties(${others} PROPERTIES HEADER_FILE_ONLY ON)
      list(TRANSFORM others PREPEND -include)
      # GCC takes an included source for a header, whose classes should not hold types of an unnamed namespace.
      set_property(SOURCE ${last} PROPERTY COMPILE_OPTIONS ${others} $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
    endif()
  endforeach()
  set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER ${PROJECT_SOURCE_DIR}/scripts/compile-batch
                                         ${CMAKE_CXX_COMPILER_LAUNCHER})
endfunction()

# Waits for the end of the current CMakeLists.txt, by when all sources have their own settings.
function(stiletto_batch_later target)
  cmake_language(EVAL CODE "cmake_language(DEFER CALL stiletto_batch_sources ${target})")
endfunction()

# Embeds every .cuh file under src/ in the library, so that kernels compile at run time without any file on disk.
# Included, this file defines the function below; run as a script, it writes the source that the function asks for.

if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/*.cuh)
  set(rows "")
  foreach(path IN LISTS paths)
    file(READ ${ROOT}/${path} text)
    string(APPEND rows "      {\"${path}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(WRITE ${OUTPUT} "#include \"runtime/device_headers.h\"

const std::vector<stiletto::DeviceHeader>& stiletto::device_headers() {
  static const std::vector<DeviceHeader> headers = {
${rows}  };
  return headers;
}
")
  return()
endif()

function(stiletto_embed_device_headers target)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.cuh)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/device_headers.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DOUTPUT=${output} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${headers} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Embedding device headers")
  target_sources(${target} PRIVATE ${output})
endfunction()

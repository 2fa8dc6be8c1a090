# Embeds the profiler's page, with the style sheet and the scripts that it names inside it.
# Included, this file defines the function below; run as a script, it writes the source that the function asks for.

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${FOLDER}/page.html page)
  file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*.css ${FOLDER}/*.js)
  foreach(name IN LISTS names)
    file(READ ${FOLDER}/${name} text)
    string(REPLACE "<link rel=\"stylesheet\" href=\"${name}\">" "<style>\n${text}</style>" page "${page}")
    string(REPLACE "<script src=\"${name}\">" "<script>\n${text}" page "${page}")
  endforeach()
  file(WRITE ${OUTPUT} "#include <string_view>

namespace stiletto::profiler {
std::string_view page_template() { return R\"embedded(${page})embedded\"; }
}
")
  return()
endif()

function(stiletto_embed_page target)
  set(folder ${PROJECT_SOURCE_DIR}/src/profiler/reports/page)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DOUTPUT=${output} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Embedding the profiler's page")
  target_sources(${target} PRIVATE ${output})
endfunction()

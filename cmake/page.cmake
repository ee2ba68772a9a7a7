# Joins the files of the dump's page into one text, as `page_source`, a source file of the library.
set(page_folder ${PROJECT_SOURCE_DIR}/runtime/inspect/page)
file(GLOB page_files ${page_folder}/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

file(READ ${page_folder}/page.css page_style)
file(READ ${page_folder}/graph.js page_graph)
file(READ ${page_folder}/page.js page_script)
file(READ ${page_folder}/page.html page)
string(CONFIGURE "${page}" page @ONLY)
configure_file(${page_folder}/template.cpp.in page_template.cpp @ONLY)
set(page_source ${PROJECT_BINARY_DIR}/page_template.cpp)

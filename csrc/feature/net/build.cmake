embed_script(${CMAKE_CURRENT_LIST_DIR}/node_proxy.cjs)

# The proxy parses HTTP with llhttp. Some systems, such as Debian 12, package only its generated sources.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()
pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET libllhttp>=9)
if(LLHTTP_FOUND)
  list(APPEND program_libraries PkgConfig::LLHTTP)
  target_include_directories(core SYSTEM PUBLIC ${LLHTTP_INCLUDE_DIRS})
  return()
endif()

find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp)
unset(LLHTTP_HEADERS CACHE) # it has to follow the sources
find_path(LLHTTP_HEADERS llhttp.h HINTS ${LLHTTP_SOURCES}/../include PATH_SUFFIXES llhttp)
if(NOT LLHTTP_SOURCES OR NOT LLHTTP_HEADERS)
  message(FATAL_ERROR "llhttp was not found: install version 9 or later, or pass -DLLHTTP_SOURCES=/path/to/release/src")
endif()
add_library(llhttp STATIC ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c ${LLHTTP_SOURCES}/llhttp.c)
target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
target_include_directories(core SYSTEM PUBLIC ${LLHTTP_HEADERS})
# Version 8 is strict only on request, and otherwise takes `Host : x` for a header of another name.
target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
target_compile_definitions(core PUBLIC LLHTTP_STRICT_MODE=1)
target_compile_options(llhttp PRIVATE -w)
set_target_properties(llhttp PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
list(APPEND program_libraries llhttp)

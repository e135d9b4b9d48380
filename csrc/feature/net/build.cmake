embed_script(${CMAKE_CURRENT_LIST_DIR}/node_proxy.cjs)
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()

# The proxy is a program of its own, so that nothing else loads OpenSSL. That stays a shared library, for the system's
# updates to reach it.
pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl>=3)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
sources_in(proxy_sources feature/net/linux/proxy/*.c)
list(FILTER proxy_sources EXCLUDE REGEX "/main.c$")
add_library(proxy STATIC ${proxy_sources})
target_link_libraries(proxy PUBLIC core PkgConfig::OPENSSL PkgConfig::SECCOMP PkgConfig::LIBUV PkgConfig::JSONC)
add_executable(flemma-sandbox-proxy csrc/feature/net/linux/proxy/main.c)
target_link_libraries(flemma-sandbox-proxy PRIVATE proxy)
list(APPEND helper_programs flemma-sandbox-proxy)

# It parses HTTP with llhttp. Some systems, such as Debian 12, package only its generated sources.
pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET libllhttp>=9)
if(LLHTTP_FOUND)
  target_link_libraries(proxy PUBLIC PkgConfig::LLHTTP)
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
# Version 8 is strict only on request, and otherwise takes `Host : x` for a header of another name.
target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
target_compile_options(llhttp PRIVATE -w)
set_target_properties(llhttp PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(proxy PUBLIC llhttp)

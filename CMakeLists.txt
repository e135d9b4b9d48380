cmake_minimum_required(VERSION 3.16)
project(flemma-sandbox C)

option(SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SPECS "Build the programs that specs need as well" OFF)
option(FUZZ "Build the fuzz targets; needs clang and SANITIZE" OFF)
option(SHARED_LIBRARIES "Link LuaJIT, libuv, json-c and libstdc++ dynamically even where archives exist" OFF)
option(WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Neovim exports thousands of symbols, and would otherwise capture calls to ours of the same name.
set(CMAKE_C_VISIBILITY_PRESET hidden)

include_directories(csrc)
add_compile_definitions(_GNU_SOURCE _DARWIN_C_SOURCE)
# -fexceptions makes scope-bound cleanups run when a Lua error unwinds through C.
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wformat-security -Wno-missing-field-initializers -fexceptions
  -fstack-protector-strong "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>" $<$<BOOL:${WERROR}>:-Werror>)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)
pkg_check_modules(LUAJIT REQUIRED IMPORTED_TARGET luajit)
pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(JSONC REQUIRED IMPORTED_TARGET json-c>=0.15)

# Every launch starts the program, and loading three shared libraries is a tenth of what that costs.
set(program_libraries PkgConfig::LUAJIT PkgConfig::LIBUV)
find_library(LUAJIT_ARCHIVE libluajit-5.1.a HINTS ${LUAJIT_LIBRARY_DIRS})
find_library(LIBUV_ARCHIVE NAMES libuv_a.a libuv.a HINTS ${LIBUV_LIBRARY_DIRS})
if(LUAJIT_ARCHIVE AND LIBUV_ARCHIVE AND NOT SHARED_LIBRARIES AND NOT SANITIZE)
  set(program_libraries ${LUAJIT_ARCHIVE} ${LIBUV_ARCHIVE} ${CMAKE_DL_LIBS}
    $<$<PLATFORM_ID:Linux>:-static-libgcc>)
endif()
find_library(JSONC_ARCHIVE libjson-c.a HINTS ${JSONC_LIBRARY_DIRS})
if(JSONC_ARCHIVE AND NOT SHARED_LIBRARIES AND NOT SANITIZE)
  list(APPEND program_libraries ${JSONC_ARCHIVE})
else()
  list(APPEND program_libraries PkgConfig::JSONC)
endif()

function(sources_in variable)
  list(TRANSFORM ARGN PREPEND csrc/)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Makes NAME.inc, a list of the script's bytes for C to include.
function(embed_script script)
  get_filename_component(name ${script} NAME_WE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(READ ${script} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  file(GENERATE OUTPUT ${CMAKE_BINARY_DIR}/scripts/${name}.inc CONTENT "${bytes}\n")
endfunction()

# Folders named `inside` are enter's. Those named `linux` and `elsewhere` are alternatives.
sources_in(sources *.c)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  list(FILTER sources EXCLUDE REGEX "/csrc/.*/elsewhere/")
else()
  list(FILTER sources EXCLUDE REGEX "/csrc/.*/linux/")
endif()
sources_in(headers *.h *.def)
set(enter_files ${sources} ${headers})
list(FILTER enter_files INCLUDE REGEX "/csrc/(features.def|(base|os|wire|shell|inside|feature/[^/]+/inside)/)")
set(enter_sources ${enter_files})
list(FILTER enter_sources INCLUDE REGEX "\\.c$")

# The module and the program each take from this what they use. The module's part needs no library, and never exits.
list(FILTER sources EXCLUDE REGEX "/csrc/((feature/[^/]+/)?inside|feature/net/linux/proxy|nvim|cli)/")
add_library(core STATIC ${sources})
target_include_directories(core SYSTEM PUBLIC ${LUAJIT_INCLUDE_DIRS} ${JSONC_INCLUDE_DIRS} ${LIBUV_INCLUDE_DIRS})
target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR}/scripts)
target_link_libraries(core PUBLIC Iconv::Iconv)
sources_in(builds config/build.cmake feature/*/build.cmake)
foreach(file ${builds})
  include(${file})
endforeach()

sources_in(module_sources nvim/*.c)
add_library(module MODULE ${module_sources})
set_target_properties(module PROPERTIES PREFIX "" OUTPUT_NAME flemma-sandbox-core SUFFIX .so)
target_link_libraries(module PRIVATE core)
target_link_options(module PRIVATE $<$<PLATFORM_ID:Darwin>:-undefined dynamic_lookup>)

sources_in(program_sources cli/*.c)
add_executable(flemma-sandbox ${program_sources})
target_link_libraries(flemma-sandbox PRIVATE core ${program_libraries} Threads::Threads m)

# Static where the toolchain allows: it starts faster, and needs nothing of the sandbox's file system.
add_executable(flemma-sandbox-enter ${enter_sources})
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  pkg_check_modules(SECCOMP REQUIRED libseccomp)
  target_include_directories(flemma-sandbox-enter SYSTEM PRIVATE ${SECCOMP_INCLUDE_DIRS})
  target_link_libraries(flemma-sandbox-enter PRIVATE ${SECCOMP_LDFLAGS} Threads::Threads)
  set(CMAKE_REQUIRED_LIBRARIES ${SECCOMP_LDFLAGS})
endif()
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS -static)
check_c_source_compiles("int main(void) { return 0; }" CAN_LINK_STATICALLY)
target_link_options(flemma-sandbox-enter PRIVATE $<$<BOOL:${CAN_LINK_STATICALLY}>:-static>)

if(SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_definitions(core PUBLIC FLEMMA_SANITIZED)
  target_compile_options(core PUBLIC ${sanitizers})
  target_link_options(core PUBLIC ${sanitizers})
endif()

if(SPECS)
  add_executable(spec-remount spec/sandbox/mounts/driver.c)
  target_link_libraries(spec-remount PRIVATE core)
endif()

if(FUZZ)
  include(spec/fuzz/targets.cmake)
endif()

# The plugin refuses a build that is older than the sources.
add_custom_target(stamp ALL ${CMAKE_COMMAND} -E touch stamp)
add_dependencies(stamp module flemma-sandbox flemma-sandbox-enter ${helper_programs})

cmake_minimum_required(VERSION 3.16)
project(flemma-sandbox C)

option(SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FUZZ "Build the fuzz targets; needs clang and SANITIZE" OFF)
option(SHARED_LIBRARIES "Link LuaJIT, libuv, json-c and lua-cjson dynamically even where archives exist" OFF)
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
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat-security
  -Wno-missing-field-initializers -fexceptions -fstack-protector-strong $<$<BOOL:${WERROR}>:-Werror>)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LUAJIT REQUIRED IMPORTED_TARGET luajit)
pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(JSONC REQUIRED IMPORTED_TARGET json-c>=0.15)
# Debian installs lua-cjson as a library; elsewhere it is only a Lua module, which links just as well.
find_library(CJSON NAMES lua5.1-cjson liblua5.1-cjson.so.0 cjson.so PATH_SUFFIXES lua/5.1)
if(NOT CJSON)
  message(FATAL_ERROR "lua-cjson for Lua 5.1 was not found: install it, or pass -DCJSON=/path/to/cjson.so")
endif()

# Every launch starts the program, and loading three shared libraries is a tenth of what that costs.
set(program_libraries ${CJSON} PkgConfig::LUAJIT PkgConfig::LIBUV)
find_library(CJSON_ARCHIVE liblua5.1-cjson.a)
find_library(LUAJIT_ARCHIVE libluajit-5.1.a HINTS ${LUAJIT_LIBRARY_DIRS})
find_library(LIBUV_ARCHIVE NAMES libuv_a.a libuv.a HINTS ${LIBUV_LIBRARY_DIRS})
if(CJSON_ARCHIVE AND LUAJIT_ARCHIVE AND LIBUV_ARCHIVE AND NOT SHARED_LIBRARIES AND NOT SANITIZE)
  set(program_libraries ${CJSON_ARCHIVE} ${LUAJIT_ARCHIVE} ${LIBUV_ARCHIVE} ${CMAKE_DL_LIBS}
    $<$<PLATFORM_ID:Linux>:-static-libgcc>)
  include_directories(SYSTEM ${LIBUV_INCLUDE_DIRS})
endif()
find_library(JSONC_ARCHIVE libjson-c.a HINTS ${JSONC_LIBRARY_DIRS})
if(JSONC_ARCHIVE AND NOT SHARED_LIBRARIES AND NOT SANITIZE)
  list(APPEND program_libraries ${JSONC_ARCHIVE})
  include_directories(SYSTEM ${JSONC_INCLUDE_DIRS})
else()
  list(APPEND program_libraries PkgConfig::JSONC)
endif()

function(sources_in variable)
  list(TRANSFORM ARGN PREPEND csrc/)
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

sources_in(enter_sources enter/*.c base/arena.c base/descriptor.c base/file.c base/landlock.c base/path.c base/text.c
  base/failure.c base/mount_table.c base/process.c command/*.c slurm/inside/*.c slurm/text/protocol.c)

# The program carries the image's recipe, and enter's sources for where it has to compile one for Linux.
sources_in(recipe_files image/recipe/*)
sources_in(enter_headers base/*.h command/*.h enter/*.h slurm/inside/*.h slurm/text/*.h)
set(generated ${CMAKE_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/digests.c ${generated}/embedded.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_SOURCE_DIR}/csrc -DOUTPUT=${generated} "-Drecipe=${recipe_files}"
    "-Denter=${enter_sources};${enter_headers}" -P ${CMAKE_SOURCE_DIR}/csrc/image/embed.cmake
  DEPENDS csrc/image/embed.cmake ${recipe_files} ${enter_sources} ${enter_headers} COMMENT "" VERBATIM)

# What the module and the program share. It needs no library, and never exits.
sources_in(core_sources base/*.c command/*.c policy/*.c plan/*.c backend/*.c backend/podman/*.c report/*.c
  launch/audit.c launch/job.c launch/vouch.c lua/convert.c slurm/text/*.c)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  include(csrc/net/broker/llhttp.cmake)
  sources_in(net_sources net/*.c net/linux/*.c)
  sources_in(broker_sources net/broker/*.c)
else()
  sources_in(net_sources net/*.c net/elsewhere/filter.c)
  sources_in(broker_sources net/elsewhere/broker.c)
endif()
list(APPEND core_sources ${net_sources})
add_library(core STATIC ${core_sources} ${generated}/digests.c)
target_include_directories(core SYSTEM PUBLIC ${LUAJIT_INCLUDE_DIRS})

sources_in(module_sources lua/module/*.c)
add_library(module MODULE ${module_sources})
set_target_properties(module PROPERTIES PREFIX "" OUTPUT_NAME flemma-sandbox-core SUFFIX .so)
target_link_libraries(module PRIVATE core)
target_link_options(module PRIVATE $<$<PLATFORM_ID:Darwin>:-undefined dynamic_lookup>)

sources_in(program_sources acp/*.c agent/*.c aside/*.c image/*.c launch/*.c run/*.c stage/*.c lua/*.c lua/evaluator/*.c
  cli/*.c verify/*.c slurm/*.c)
list(REMOVE_ITEM program_sources ${core_sources})
add_executable(flemma-sandbox ${program_sources} ${broker_sources} ${generated}/embedded.c)
target_link_libraries(flemma-sandbox PRIVATE core ${http_library} ${program_libraries} Threads::Threads m)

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

if(FUZZ)
  include(spec/fuzz/targets.cmake)
endif()

# The plugin refuses a build that is older than the sources.
add_custom_target(stamp ALL ${CMAKE_COMMAND} -E touch stamp)
add_dependencies(stamp module flemma-sandbox flemma-sandbox-enter)

# toml11 is C++, and only headers. It is kept out of core, so that the editor's module links no C++ library.
enable_language(CXX)
find_path(TOML11_HEADERS toml.hpp PATH_SUFFIXES toml11)
if(NOT TOML11_HEADERS)
  message(FATAL_ERROR "toml11 was not found: install version 3.7 or later, or pass -DTOML11_HEADERS=/path/to/include")
endif()
add_library(toml_read STATIC csrc/config/toml_read.cpp)
target_include_directories(toml_read SYSTEM PRIVATE ${TOML11_HEADERS})
target_compile_features(toml_read PRIVATE cxx_std_11)
# It runs rarely, and optimizing it would take longer than building the rest.
target_compile_options(toml_read PRIVATE -O0 -g0)
set_target_properties(toml_read PROPERTIES CXX_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
list(APPEND program_libraries toml_read)

# Loading the shared C++ library would double the time that the program takes to start.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a OUTPUT_VARIABLE archive)
if(archive MATCHES "^/" AND NOT SHARED_LIBRARIES AND NOT SANITIZE)
  list(APPEND program_libraries -static-libstdc++ -Wl,--gc-sections)
endif()

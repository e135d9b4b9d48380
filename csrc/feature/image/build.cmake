# The program carries the image's recipe, and enter's sources for where it has to compile one for Linux.
sources_in(recipe_files feature/image/recipe/*)
set(generated ${CMAKE_BINARY_DIR}/generated/digests.c ${CMAKE_BINARY_DIR}/generated/embedded.c)
add_custom_command(OUTPUT ${generated}
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_SOURCE_DIR}/csrc -DOUTPUT=${CMAKE_BINARY_DIR}/generated
    "-Drecipe=${recipe_files}" "-Denter=${enter_files}" -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/embed.cmake ${recipe_files} ${enter_files} COMMENT "" VERBATIM)
target_sources(core PRIVATE ${generated})

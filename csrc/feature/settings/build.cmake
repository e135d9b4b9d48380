embed_script(${CMAKE_CURRENT_LIST_DIR}/node_copies.cjs)

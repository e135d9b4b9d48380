/* Finding and reading the policy file that a project brings. Whether it counts is for request/project.h to say. */
#pragma once

#include "config/files.h"
#include "host/walk.h"

#define PROJECT_FILE ".flemma-sandbox.json"

/* The directories at or above the workspace that have one, outermost first. */
struct nodes project_file_directories(struct host *host);
/* Whether a path entry starts at the directory of the file that has it. */
bool project_entry_is_relative(const char *entry);
bool key_holds_paths(enum key_id key);
/* The layer of the file in that directory, with its relative entries as the workspace has to spell them. */
const struct layer *project_layer_anchored(struct host *host, const struct node *directory, const struct layer *layer);

/* Tools' config files, without their secrets. policy/tool_files.c lists them. */
#pragma once

#include "plan/plan.h"
#include "policy/tool_files.h"

enum { LARGEST_TOOL_FILE = 1 << 20 };

/* After every other grant, and every other rule that hides. */
void add_tool_settings(struct plan *plan);
/* Those that hold a secret, or may, whatever the policy does about that. */
struct nodes tool_files_with_secrets(const struct plan *plan);
/* What is to be cut out of this file under this Plan. */
struct redaction tool_file_redaction(const struct plan *plan, const struct node *file);
/* The warning for one that stays hidden. */
const char *tool_file_warning(const struct plan *plan, const char *path, const char *problem);

/* tool_named_files.c. Shows the certificates and toolchains that a config names, and returns its private keys. */
struct strings follow_named_files(struct plan *plan, const char *text);

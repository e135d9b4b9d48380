/* Frontmatter and a project's policy file are untrusted text. Where one loosens the policy, the user has to have seen
 * how. */
#pragma once

#include "plan/plan.h"
#include "request/project.h"

/* Names one difference in one chat. */
const char *trust_digest(struct host *host, const struct strings *difference);
bool trust_is_recorded(struct host *host, const char *digest);
bool trust_record(struct host *host, const struct strings *difference, struct failure *why);

/* Names one text in one project, over the settings that lie beneath it now. */
const char *trust_project_digest(struct host *host, const struct project_file *file);
bool trust_project_is_recorded(struct host *host, const struct project_file *file);
/* Whether that text was trusted over any settings, with each of these lines in sight. */
bool trust_project_has_shown(struct host *host, const struct project_file *file, const struct strings *lines);
bool trust_project_record(struct host *host, const struct project_file *file, const struct strings *shown,
                          struct failure *why);
/* The path of our copy of the text that was trusted last. */
const char *trust_project_latest(struct host *host, const struct project_file *file);
/* Holds all that is recorded about the file in that directory. */
const char *trust_project_folder(struct host *host, const struct node *directory);

/* Where git looks for the user's config, and how it reads a path in a setting. */
#pragma once

#include "host/walk.h"

/* The places that a value can mean, after ~, ~user, %(prefix)/ and :(optional). Those that are still relative depend on
 * the setting. There can be several, since versions and installations of git differ; the likeliest comes first. */
struct strings git_path_meanings(struct host *host, const char *value);
/* The config of each git that may be the user's, the likeliest first. */
struct strings git_system_configs(struct host *host);
/* In the order that git reads them. With `all`, also those that $GIT_CONFIG_GLOBAL puts out of use. */
struct strings git_global_configs(struct host *host, bool all);
/* The directory that the address of a remote names on this machine, as written; or NULL. */
const char *git_local_address(const char *address);
/* Whether a setting, named as `git config --list` shows it, holds an address that git fetches from. */
bool git_names_source(const char *name);

/* Running podman itself, outside the sandbox. */
#pragma once

#include "plan/plan.h"

#define PODMAN_INSTALL "install the podman package"

const char *podman_locate(const struct plan *plan, struct failure *why);
/* Ours, with nothing on PATH that a command could have put there. */
const char *const *podman_environment(const struct plan *plan);
/* What `podman WORDS...` prints, trimmed; or NULL, with its complaint. For what takes a minute at most. */
const char *podman_ask(const struct plan *plan, const char *const *words, struct failure *why);

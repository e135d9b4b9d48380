/* What is in force and why, as data and as a page. The editor and the program show the same. */
#pragma once

#include "backend/registry.h"
#include "request/request.h"

struct value *status_report(struct request *request, struct registry *registry, const struct lua_backends *from_lua,
                            const char *wanted, bool in_editor);
/* A page (see page.h) for a report, to which the editor may have added `tools`. */
const struct value *status_page(struct arena *arena, const struct value *status);

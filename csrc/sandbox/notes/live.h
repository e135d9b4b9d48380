/* Tells a lasting sandbox's watchers of refused files while the command runs, since it may run for days. */
#pragma once

#include "sandbox/call.h"
#include "sandbox/notes/scanner.h"

struct live;

/* Taps the scanner. Returns NULL for a call that has no holder, or whose editor will have its outcome. */
struct live *live_open(struct call *call, struct scanner *scanner);
/* Once the scanner has had its last and the loop is closed. Nobody waits for a job, so its alarms are told too. */
void live_close(struct live *self);

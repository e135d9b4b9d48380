/* Whether a command waits for its terminal with poll, select or epoll, which the terminal itself does not tell. */
#pragma once

#include <stdbool.h>

/* Asks /proc about the terminal's foreground group. True also where that cannot be known. Safe on any thread. */
bool terminal_may_be_awaited(int master, int slave);

#pragma once

#include <unistd.h>

#ifndef __linux__ /* where unistd.h does not declare it */
extern char **environ;
#endif

#pragma once

#define FLEMMA_VERSION "0.1.0"

enum exit_status {
  EXIT_USAGE = 2, /* or bad configuration */
  EXIT_BUILD_FAILED = 3,
  EXIT_BREACH = 4,
  EXIT_CANNOT_START = 125,
  EXIT_BLOCKED = 126,
  EXIT_NOT_FOUND = 127,
};

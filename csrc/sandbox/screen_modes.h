/* Follows a command's output to a terminal, to know which modes it has left switched. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LONGEST_SEQUENCE = 64, LONGEST_UNDOING = 512 };

/* Starts out zeroed, and holds no pointer. */
struct screen_modes {
  uint32_t switched;   /* a bit for each private mode that we know */
  uint8_t keyboard[2]; /* entries on the stack of the kitty protocol: on the main screen, and on the alternate one */
  bool keyboard_set, other_keys, keypad, inserting, shifted, line_drawing;
  bool coloured, region, cursor_shape; /* sound programs leave these too */
  bool asked;                          /* something that a terminal may answer, as if it were typed */
  uint8_t state, length;
  char sequence[LONGEST_SEQUENCE];
};

void screen_modes_feed(struct screen_modes *modes, const char *bytes, size_t count);
/* Writes what switches them back, with a NUL. That is nothing for a command that has ended in good order. */
void screen_modes_undo(const struct screen_modes *modes, bool killed, char text[LONGEST_UNDOING]);

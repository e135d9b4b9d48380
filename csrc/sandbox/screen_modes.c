#include "sandbox/screen_modes.h"

#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PLAIN, ESCAPE, CHARSET, CONTROL, COMMAND_STRING };
enum { ENQUIRY = 5, BELL = 7, SHIFT_OUT = 14, SHIFT_IN = 15, CANCEL = 24, ESC = 27 };

/* The first three are alternate screens. */
static const struct {
  int number;
  enum { USUALLY_OFF, USUALLY_ON, REPORTS /* the terminal then sends what nobody has typed */ } kind;
} private_modes[] = {{1049},
                     {1047},
                     {47},
                     {1},
                     {5},
                     {6},
                     {66},
                     {69},
                     {1005},
                     {1006},
                     {1015},
                     {1016},
                     {2004},
                     {2026},
                     {7, USUALLY_ON},
                     {25, USUALLY_ON},
                     {9, REPORTS},
                     {1000, REPORTS},
                     {1002, REPORTS},
                     {1003, REPORTS},
                     {1004, REPORTS},
                     {2031, REPORTS},
                     {2048, REPORTS}};

enum { ALTERNATE_SCREENS = 7 };

static void switch_private(struct screen_modes *modes, const char *numbers, bool on) {
  for (char *rest = NULL; numbers; numbers = *rest == ';' ? rest + 1 : NULL) {
    long number = strtol(numbers, &rest, 10);
    for (size_t i = 0; i < COUNT_OF(private_modes); i++) {
      uint32_t bit = private_modes[i].number == number ? 1U << i : 0;
      modes->asked |= bit && on && private_modes[i].kind == REPORTS;
      if (on != (private_modes[i].kind == USUALLY_ON)) {
        modes->switched |= bit;
      } else {
        modes->switched &= bit & ALTERNATE_SCREENS ? ~(uint32_t)ALTERNATE_SCREENS : ~bit;
      }
    }
  }
}

static void change_keyboard(struct screen_modes *modes, const char *text) {
  uint8_t *depth = &modes->keyboard[(modes->switched & ALTERNATE_SCREENS) != 0];
  long number = strtol(text + 1, NULL, 10), popped = number > 0 ? number : 1;
  if (*text == '>' && *depth < UINT8_MAX) {
    ++*depth;
  } else if (*text == '<') {
    *depth = popped < *depth ? (uint8_t)(*depth - popped) : 0;
  } else if (*text == '=' && *depth == 0) {
    modes->keyboard_set = number != 0;
  }
}

static bool is_nothing(const char *parameters) {
  return parameters[strspn(parameters, "0; ")] == '\0';
}

static void end_control(struct screen_modes *modes, char final) {
  const char *text = modes->sequence;
  if ((final == 'h' || final == 'l') && *text == '?') {
    switch_private(modes, text + 1, final == 'h');
  } else if ((final == 'h' || final == 'l') && strcmp(text, "4") == 0) {
    modes->inserting = final == 'h';
  } else if (final == 'u' && *text && strchr("<=>", *text)) {
    change_keyboard(modes, text);
  } else if (final == 'm' && strncmp(text, ">4", 2) == 0) {
    modes->other_keys = !is_nothing(text + 2);
  } else if (final == 'm' && *text != '?') {
    modes->coloured = !is_nothing(text);
  } else if (final == 'r' && *text != '?') {
    modes->region = !is_nothing(text);
  } else if (final == 'q' && strchr(text, ' ')) {
    modes->cursor_shape = !is_nothing(text);
  } else {
    modes->asked |= *text == '?' || !strchr("@ABCDEFGHJKLMPSTXdfsu", final);
  }
}

static uint8_t after_escape(struct screen_modes *modes, char byte) {
  modes->length = 0;
  modes->sequence[0] = '\0';
  modes->keypad = byte == '=' || (modes->keypad && byte != '>');
  modes->asked |= byte == 'Z' || byte == 'P' || byte == '_';
  if (byte == 'c') {
    *modes = (struct screen_modes){.asked = modes->asked};
  }
  return byte == '[' ? CONTROL : byte == '(' ? CHARSET : strchr("]P_^X", byte) ? COMMAND_STRING : PLAIN;
}

static uint8_t take(struct screen_modes *modes, char byte) {
  switch (modes->state) {
  case ESCAPE:
    return after_escape(modes, byte);
  case CHARSET:
    modes->line_drawing = byte == '0';
    return PLAIN;
  case CONTROL:
    if (byte >= '@') {
      end_control(modes, byte);
      return PLAIN;
    }
    if (modes->length + 1 < LONGEST_SEQUENCE) {
      modes->sequence[modes->length++] = byte;
      modes->sequence[modes->length] = '\0';
    }
    return CONTROL;
  default:
    modes->asked |= byte == '?';
    return COMMAND_STRING;
  }
}

void screen_modes_feed(struct screen_modes *modes, const char *bytes, size_t count) {
  for (const char *at = bytes; at < bytes + count; at++) {
    if ((unsigned char)*at >= ' ') {
      modes->asked |= at > bytes && at[-1] == '\xc2' && (unsigned char)*at >= 0x80 && (unsigned char)*at < 0xa0;
      modes->state = modes->state == PLAIN ? PLAIN : take(modes, *at);
    } else if (*at == ESC) {
      modes->state = ESCAPE;
    } else if (*at == CANCEL || (*at == BELL && modes->state == COMMAND_STRING)) {
      modes->state = PLAIN;
    } else {
      modes->shifted = *at == SHIFT_OUT || (modes->shifted && *at != SHIFT_IN);
      modes->asked |= *at == ENQUIRY;
    }
  }
}

static void add(char *text, bool wanted, const char *more) {
  size_t length = strlen(text);
  (void)snprintf(text + length, LONGEST_UNDOING - length, "%s", wanted ? more : ""); /* all of them fit */
}

static void pop_keyboard(char *text, int depth) {
  char sequence[16];
  (void)snprintf(sequence, sizeof sequence, "\033[<%du", depth);
  add(text, depth > 0, sequence);
}

void screen_modes_undo(const struct screen_modes *modes, bool killed, char text[LONGEST_UNDOING]) {
  char sequence[16];
  *text = '\0';
  add(text, modes->state != PLAIN, "\x18");
  pop_keyboard(text, modes->switched & ALTERNATE_SCREENS ? modes->keyboard[1] : 0);
  for (size_t i = 0; i < COUNT_OF(private_modes); i++) {
    (void)snprintf(sequence, sizeof sequence, "\033[?%d%c", private_modes[i].number,
                   private_modes[i].kind == USUALLY_ON ? 'h' : 'l');
    add(text, modes->switched & 1U << i, sequence);
  }
  pop_keyboard(text, modes->keyboard[0]);
  add(text, modes->keyboard_set, "\033[=0u");
  add(text, modes->other_keys, "\033[>4m");
  add(text, modes->keypad, "\033>");
  add(text, modes->inserting, "\033[4l");
  add(text, modes->shifted, "\x0f");
  add(text, modes->line_drawing, "\033(B");
  bool untidy = killed || *text;
  add(text, untidy && modes->region, "\0337\033[r\0338"); /* which moves the cursor */
  add(text, untidy && modes->cursor_shape, "\033[0 q");
  add(text, untidy && modes->coloured, "\033[m");
}

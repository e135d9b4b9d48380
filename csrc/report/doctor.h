/* The checks that `doctor` and :checkhealth share. No finding holds the value of a secret. */
#pragma once

#include "request/request.h"

enum { DOCTOR_FORMAT = 1 };

enum level { LEVEL_OK, LEVEL_INFO, LEVEL_WARNING, LEVEL_ERROR };

struct checkup {
  struct arena *arena;
  struct host *host;
  const struct plan *plan;    /* NULL when there is none */
  const struct value *status; /* see status.h */
  const char *section;
  struct value *findings;
  bool failed;
};

/* { version, ok, findings: [{ section, level, text, cure }] } */
const struct value *doctor_report(struct request *request, const struct value *status);
const struct value *doctor_page(struct arena *arena, const struct value *report);

/* The cure may be NULL. */
void checkup_add(struct checkup *checkup, enum level level, const char *text, const char *cure);

void check_secrets(struct checkup *checkup);

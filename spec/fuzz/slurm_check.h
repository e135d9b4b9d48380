/* What must hold of any flags that the Slurm broker accepts. */
#pragma once

#include "fuzz.h"

#include "feature/slurm/text/request.h"

static inline struct arena arena_for(size_t size) {
  return (struct arena){.exhausted = fuzz_exhausted, .limit = (size + 256) * 1024};
}

static inline void check_call(struct arena *arena, const struct syntax *syntax, struct slurm_call *call) {
  struct strings spelt = {0}, again = {0};
  struct slurm_call reread = {0};
  struct failure why;
  (void)flags_take(call, "wrap");
  flags_spell(arena, call, &spelt);
  require(!call->forbidden && flags_read(arena, syntax, &spelt, &reread, &why) && reread.operands.count == 0);
  flags_spell(arena, &reread, &again);
  require(text_equal(strings_join(arena, &spelt, "\n"), strings_join(arena, &again, "\n")));
  list_each(word, &spelt) {
    require(text_after(*word, "--") && !strchr(*word, '\n'));
  }
  list_each(flag, &call->flags) {
    require(!strstr(flag->name, "prolog") && !strstr(flag->name, "epilog") && !text_equal(flag->name, "get-user-env"));
  }
}

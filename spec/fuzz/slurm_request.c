/* A request to the Slurm broker: any bytes are refused or read, and what is passed on reads the same a second time. */
#include "feature/slurm/text/names.h"
#include "feature/slurm/text/request.h"

#include "slurm_check.h"

static void check_jobs(struct arena *arena, const char *list) {
  struct strings jobs = {0};
  struct failure why;
  (void)job_list_read(arena, list, &jobs, &why); /* what was read before a failure has to hold too */
  list_each(job, &jobs) {
    const char *comma = strrchr(*job, ','), *bracket = strchr(*job, ']');
    require(**job >= '1' && **job <= '9' && !strpbrk(*job, " +") && (!comma || comma < bracket));
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = arena_for(size);
  struct slurm_request request;
  struct failure why;
  if (slurm_request_read(&arena, (const char *)bytes, size, &request, &why)) {
    const struct syntax *syntax = syntax_of(request.program);
    struct strings words = flags_from_variables(&arena, request.program, &request.environment);
    struct slurm_call call = {0};
    strings_extend(&arena, &words, request.words.items);
    if (syntax && flags_read(&arena, syntax, &words, &call, &why)) {
      check_call(&arena, syntax, &call);
    }
    check_jobs(&arena, request.token);
    require(strlen(tags_remove(&arena, request.token)) <= strlen(request.token));
    require(!tag_matches(request.token, "0123456789abcdef", NULL) || text_ends_with(request.token, "]"));
    require(pattern_expand(&arena, text_format(&arena, "%.200s", request.directory), &request.environment)[0] == '/');
  }
  arena_release(&arena);
  return 0;
}

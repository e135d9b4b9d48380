/* The #SBATCH lines of a script: any text is refused, or gives flags that sbatch can read in only one way. */
#include "slurm_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = arena_for(size);
  struct slurm_call call = {0};
  struct failure why;
  if (directives_read(&arena, text_slice(&arena, (const char *)bytes, size), &call, &why)) {
    require(call.operands.count == 0);
    check_call(&arena, syntax_of("sbatch"), &call);
  }
  arena_release(&arena);
  return 0;
}

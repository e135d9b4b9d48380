#include "sandbox/mend/mender.h"

#include <stdlib.h>

/* Never started, since nothing can be mounted. */
int mender_run(const void *context) {
  (void)context;
  return EXIT_FAILURE;
}

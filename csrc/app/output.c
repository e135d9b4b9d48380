#include "app/invocation.h"

#include "base/json.h"
#include "os/descriptor.h"

#include <stdlib.h>
#include <unistd.h>

int complain(struct arena *arena, int status, const char *message) {
  const char *own = text_after(message, "flemma-sandbox: ");
  message = own ? own : message;
  const char *line = text_format(arena, "flemma-sandbox: %s\n", text_inert(arena, message, strlen(message)));
  (void)descriptor_write(STDERR_FILENO, line, strlen(line)); /* there is nowhere else to say it */
  return status;
}

int print(const char *text, int status) {
  return descriptor_write(STDOUT_FILENO, text, strlen(text)) ? status : EXIT_FAILURE;
}

int print_json(struct arena *arena, const struct value *value, int status) {
  return print(text_format(arena, "%s\n", json_write(arena, value)), status);
}

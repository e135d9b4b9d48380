#include "feature/agent/config/generated.h"

const struct generated_file *config_file(const struct agent_config *self, const char *name) {
  list_each(file, &self->files) {
    if (text_equal(file->name, name)) {
      return file;
    }
  }
  return NULL;
}

void config_add_file(struct agent_config *self, struct generated_file file) {
  const struct generated_file *earlier = config_file(self, file.name);
  file.omissions = self->omissions;
  self->omissions = (struct strings){0};
  if (earlier) {
    self->files.items[earlier - self->files.items] = file;
  } else {
    list_push(self->plan->arena, &self->files, file);
  }
}

/* Files and answers that are read a line or a word at a time: the kernel's mounts, the shims' rules, .npmrc, and what
 * podman and a base say of an image. */
#include "fuzz.h"

#include <setjmp.h>

/* The input stands in for every file, and for the answer of the build's survey. */
#define file_read read_the_input
#define builder_step skip_the_step
#define builder_read answer_with_the_input
#include "feature/image/packages.c"
#include "feature/image/podman/recipe.c"
#include "feature/image/system.c"
#include "feature/shims/inside/shim.c"
#include "inside/mounts.c"
#include "os/mount_table.c"
#define form stage_form /* both folders have one */
#include "feature/stage/service.c"

static struct buffer input;
static jmp_buf refused;

bool read_the_input(const char *path, size_t limit, struct buffer *contents) {
  (void)path, (void)limit;
  buffer_append(contents, buffer_text(&input), input.length);
  return true;
}

/* No input gets as far as running a program. */
void put_first_on_path(struct arena *arena, const char *directory) {
  (void)arena, (void)directory;
  abort();
}

const char *const *hold_to_cooldown(const struct manager_call *call) {
  (void)call;
  abort();
}

bool worktree_would_last(struct arena *arena, const char *home, const char *const *arguments) {
  (void)arena, (void)home, (void)arguments;
  abort();
}

int git_view_run(struct arena *arena, const struct git_view *view, const char *file, const char *const *real) {
  (void)arena, (void)view, (void)file, (void)real;
  abort();
}

bool skip_the_step(struct builder *builder, const char *image, const char *step, const char *output, const char *task) {
  (void)builder, (void)image, (void)step, (void)output, (void)task;
  return true;
}

const char *answer_with_the_input(struct builder *builder, const char *name) {
  (void)builder, (void)name;
  return buffer_text(&input);
}

void refuse(const char *format, ...) {
  (void)format;
  longjmp(refused, 1);
}

int report_failed_exec(struct arena *arena, const char *name) {
  (void)arena, (void)name;
  abort();
}

/* Only a table that names the place confirms a mount there. */
static void check_mounts(struct arena *arena, const char *text) {
  struct options options = {0};
  strings_add(arena, &options.rebound, "/p/q");
  if (setjmp(refused) == 0) {
    confirm_mounts(arena, &options);
    require(strstr(text, " /p/q") || strchr(text, '\\'));
  }
  const char *beneath = mount_beneath(&(struct plan){.arena = arena, .workspace = &(struct node){.path = "/p"}});
  require(!beneath || text_after(beneath, "/p/"));
}

static void check_rules(struct arena *arena) {
  memset(&shim, 0, sizeof shim);
  if (setjmp(refused) == 0) {
    read_rules(arena, "/", 1);
    require(shim.value && text_equal(buffer_text(&input), SHIM_VERSION));
  }
}

static void check_image(struct arena *arena, const char *text) {
  struct image_state state = {0};
  struct system system = {0};
  require(!take_facts(arena, text, &state) || !strchr(state.id, ' '));
  require(!survey(&(struct builder){.arena = arena, .why = &(struct failure){0}}, &system) ||
          has_shape(system.architecture, SHAPE_WORD));
  const char *registry = npm_registry(host_new(arena, "/", "/program"));
  require(!registry || !strpbrk(registry, " \n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static struct arena arena;
  arena = fuzz_arena(size);
  input = (struct buffer){.arena = &arena};
  buffer_append(&input, bytes, size);
  check_mounts(&arena, buffer_text(&input));
  check_rules(&arena);
  check_image(&arena, buffer_text(&input));
  arena_release(&arena);
  return 0;
}

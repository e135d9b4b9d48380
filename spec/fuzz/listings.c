/* What git, squeue, pasta, the kernel and the editor tell us, a record at a time. */
#include "fuzz.h"

/* These readers have no way in that would not also start the program whose output they read. */
#define program_ask ask_the_input
#include "feature/slurm/queries.c"

#include "feature/net/linux/filter.c"
#include "feature/net/linux/packet_log.c"
#include "feature/net/linux/tools.c"
#include "feature/stage/ignored.c"
#include "review/compare.c"

enum { FILES = 3 };

/* Only a job with this project's tag is in scope. */
static void check_scope(struct arena *arena, const char *text) {
  struct plan plan = {.arena = arena, .policy = policy_merge(arena, &(struct layers){0})};
  plan.workspace = &(struct node){.path = "/p"};
  const char *tag = text_format(arena, "[flemma1:%s:0123456789abcdef]", slurm_project(&plan));
  struct strings pieces = text_split(arena, text, '@'), ids = {0};
  struct exchange exchange = {.arena = arena, .plan = &plan, .script = strings_join(arena, &pieces, tag)};
  require(find_scope(&exchange, true, &ids) && (ids.count == 0 || strstr(exchange.script, slurm_project(&plan))));
  list_each(id, &ids) {
    require(**id != '0' && !(*id)[strspn(*id, "0123456789")]);
  }
}

bool ask_the_input(struct exchange *self, const char *name, const char *const *words, struct buffer *output) {
  (void)name, (void)words;
  buffer_add(output, self->script);
  return true;
}

static void check_network_tools(struct arena *arena, const char *bytes, size_t size) {
  cleanup_fd int fd = memory_file();
  require(descriptor_write(fd, bytes, size) && lseek(fd, 0, SEEK_SET) == 0);
  require(!await_pasta(fd, &(struct buffer){.arena = arena}) || memchr(bytes, '\n', size));
  struct address gateway = default_gateway(arena, text_slice(arena, bytes, size));
  require(!gateway.bits || memmem(bytes, size, "\t00000000\t", strlen("\t00000000\t")));
}

/* A command chooses the packet's bytes. They are tried alone too, since few inputs get through the framing. */
static void check_packet_log(struct arena *arena, const uint8_t *bytes, size_t size) {
  struct destinations refused = {0};
  struct destination alone = {0};
  packet_log_parse(arena, bytes, size, &refused);
  read_report(arena, bytes, size, &refused);
  if (read_packet(bytes, size, &alone)) {
    list_push(arena, &refused, alone);
  }
  list_each(to, &refused) {
    struct destination again;
    require(to->port && destination_parse(destination_text(arena, to), &again) && destination_equal(to, &again));
  }
}

/* Only a name that is listed whole, beneath the workspace, is folded away. */
static void check_names(struct arena *arena, const char *bytes, size_t size) {
  struct item item = {0};
  struct change files[FILES] = {{"a", &item}, {"a/b", &item}, {"c", &item}};
  struct buffer list = {.arena = arena};
  buffer_append(&list, bytes, size);
  (void)mark_listed(&(struct changes){files, FILES}, &list, "./in/", true);
  for (size_t i = 0; i < FILES; i++) {
    const char *whole = text_format(arena, "./in/%s", files[i].path);
    require(!files[i].ignored || memmem(bytes, size, whole, strlen(whole)));
  }
}

static void check_counts(struct arena *arena, const char *text) {
  struct line_count counts[FILES] = {0};
  take_counts(arena, text, counts, FILES);
  require(strchr(text, '\t') || counts[0].added == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = fuzz_arena(size);
  const char *text = text_slice(&arena, (const char *)bytes, size);
  check_names(&arena, (const char *)bytes, size);
  check_counts(&arena, text);
  check_scope(&arena, text);
  check_network_tools(&arena, (const char *)bytes, size);
  check_packet_log(&arena, bytes, size);
  arena_release(&arena);
  return 0;
}

/* What an agent or an editor sends through the message filter, in chunks of any size. */
#include "fuzz.h"

#include "feature/agent/acp/filter.h"
#include "feature/agent/acp/rules.h"

static void tell(struct filter *filter, const char *refusal) {
  (void)filter;
  require(!strpbrk(refusal, "\n\033"));
}

/* Everything is readable, and /tmp is the workspace. */
static struct plan *small_plan(struct arena *arena) {
  struct plan *plan = arena_new(arena, struct plan);
  plan->arena = arena;
  plan->host = host_new(arena, "/tmp", "/programs/flemma-sandbox");
  plan->workspace = walk_path(plan->host, "/tmp").node;
  struct region *regions = arena_alloc(arena, 2 * sizeof *regions);
  regions[0] = (struct region){.node = walk_path(plan->host, "/").node, .access = ACCESS_READ};
  regions[1] = (struct region){.node = plan->workspace, .access = ACCESS_WRITE};
  plan->regions.items = regions;
  plan->regions.count = 2;
  return plan;
}

/* Each line is a message whose method, if it may have one, is allowed. */
static void check_lines(struct arena *arena, const struct buffer *queue, const char *const *methods) {
  const char *text = buffer_text(queue);
  require(strlen(text) == queue->length);
  for (const char *end; *text; text = end + 1) {
    struct failure why;
    require((end = strchr(text, '\n')));
    const char *line = text_slice(arena, text, (size_t)(end - text));
    cleanup_json json_object *message = wire_read(arena, line, strlen(line), &why);
    const char *method = wire_text(wire_get(message, "method"));
    require(message && (!wire_has(message, "method") || (method && methods && text_index(methods, method) >= 0)));
  }
}

#define UPDATE "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":{"
#define SESSION "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"session/new\",\"params\":{"

/* Random text is seldom a message, so the first byte chooses what stands around the rest. */
static const struct {
  const char *before, *after;
} frames[] = {
    {"", ""},
    {UPDATE, "}}"},
    {UPDATE "\"rawInput\":", "}}"},
    {UPDATE "\"locations\":[{\"path\":\"", "\"}]}}"},
    {UPDATE "\"content\":[{\"type\":\"diff\",\"path\":\"", "\"}]}}"},
    {UPDATE "\"content\":{\"type\":\"resource_link\",\"uri\":\"file:///", "\"}}}"},
    {SESSION, "}}"},
    {SESSION "\"cwd\":\"", "\"}}"},
};

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t input_size) {
  if (input_size == 0) {
    return 0;
  }
  struct arena arena = fuzz_arena(input_size);
  struct buffer framed = {.arena = &arena};
  buffer_add(&framed, frames[input[0] % COUNT_OF(frames)].before);
  buffer_append(&framed, (const char *)input + 1, input_size - 1);
  buffer_add(&framed, frames[input[0] % COUNT_OF(frames)].after);
  size_t size = framed.length;
  const struct plan *plan = small_plan(&arena);
  for (int from_agent = 0; from_agent < 2; from_agent++) {
    struct filter filter, again;
    filter_init(&filter, plan, tell);
    filter_init(&again, plan, tell);
    struct party *sender = from_agent ? &filter.agent : &filter.editor;
    struct party *repeater = from_agent ? &again.agent : &again.editor;
    size_t chunk = size % 61 + 1;
    for (size_t at = 0; at < size; at += chunk) {
      filter_feed(&filter, sender, framed.bytes + at, size - at < chunk ? size - at : chunk);
    }
    filter_feed(&filter, sender, "\n", 1);
    const struct buffer *passed = &sender->other->queue;
    check_lines(&arena, passed, from_agent ? agent_methods : editor_methods);
    check_lines(&arena, &sender->queue, NULL);

    /* What has passed has nothing left to take out, and only one reading. */
    filter_feed(&again, repeater, buffer_text(passed), passed->length);
    require(repeater->queue.length == 0 && text_equal(buffer_text(&repeater->other->queue), buffer_text(passed)));
    filter_release(&filter);
    filter_release(&again);
  }
  arena_release(&arena);
  return 0;
}

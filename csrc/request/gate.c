#include "request/gate.h"

#include "policy/commands.h"
#include "shell/risk.h"

struct tool_call {
  struct arena *arena;
  const char *tool;
  bool builtin;    /* it asks the Plan about each path itself */
  bool confinable; /* all that it does goes through the sandbox */
  bool shell;
  unsigned declared; /* the effects among its capabilities */
  struct risk risk;
};

static struct risk declared_risk(const struct strings *capabilities, const char *target) {
  unsigned effects = (strings_contain(capabilities, "writes") ? EFFECT_WRITES : 0) |
                     (strings_contain(capabilities, "network") ? EFFECT_NETWORK : 0);
  bool declared = effects || strings_contain(capabilities, "reads");
  return (struct risk){declared ? effects : EFFECT_UNKNOWN, .writer = target, .caller = target};
}

static struct tool_call read_call(struct host *host, const struct value *given) {
  struct strings capabilities = value_to_strings(host->arena, value_get_items(given, "capabilities"));
  const char *command = value_get_string(given, "command"), *path = value_get_string(given, "path");
  struct tool_call call = {host->arena, value_get_string(given, "tool"), value_get_boolean(given, "builtin")};
  call.confinable = call.builtin || strings_contain(&capabilities, "can_auto_approve_if_sandboxed");
  call.risk = declared_risk(&capabilities, call.builtin && path ? path : call.tool);
  call.declared = call.builtin ? 0 : call.risk.effects & (EFFECT_WRITES | EFFECT_NETWORK);
  call.shell = command && strings_contain(&capabilities, "shell");
  if (call.shell) {
    struct surroundings surroundings = {host->workspace, host_home(host), value_get_string(given, "directory")};
    struct script script = shell_read(host->arena, command);
    call.risk = risk_assess(host->arena, &script, &surroundings);
  }
  return call;
}

static const struct value *violation(const struct tool_call *call, const char *kind, const char *target,
                                     const char *rule, const char *text) {
  struct value *out = value_map(call->arena);
  value_set_string(call->arena, out, "kind", kind);
  value_set_string(call->arena, out, "target", target);
  value_set_string(call->arena, out, "rule", rule);
  value_set_string(call->arena, out, "text", text);
  return out;
}

static bool has_lasting_writes(const struct plan *plan) {
  list_each(region, &plan->regions) {
    if (region->access == ACCESS_WRITE && !rule_has(region->rule, TRAIT_VOLATILE)) {
      return true;
    }
  }
  return false;
}

/* Only declarations count here. What a shell command does is for the kernel to refuse. */
static const struct value *forbidden_by(const struct plan *plan, const struct tool_call *call) {
  bool network = call->declared & EFFECT_NETWORK && !plan->network;
  if (!network && !(call->declared & EFFECT_WRITES && !has_lasting_writes(plan))) {
    return NULL;
  }
  const char *why = !network                         ? "nothing is writable"
                    : plan->net.mode == NET_ISOLATED ? "the network is off"
                                                     : "its connections could not be filtered";
  const char *rule =
      text_format(call->arena, "%s: %s", schema_short_name(network ? network_key(plan) : KEY_RW_PATHS), why);
  const char *text = text_format(call->arena, "Sandbox: the tool '%s' %s, and %s.", call->tool,
                                 network ? "uses the network" : "writes", why);
  return violation(call, network ? "network" : "write", call->tool, rule, text);
}

/* The shims would refuse it too, but only after whatever comes before it had run. */
static const struct value *denied_command(const struct request *request, const struct tool_call *call,
                                          const char *command) {
  struct deny_list list = deny_list_of(call->arena, request->policy);
  list.home = host_home(request->host);
  struct denial denial = deny_judge_text(call->arena, &list, command);
  if (!denial.category) {
    return NULL;
  }
  return violation(
      call, "command", denial.summary,
      text_format(call->arena, "%s: %s", schema_short_name(denial_key(denial.category)), denial.category),
      text_format(call->arena,
                  "%s\nNo part of the call was run. Do not try another way; if it is needed, ask the user to run it.",
                  denial_line(call->arena, denial)));
}

static const struct value *refusal(const struct tool_call *call, const char *preset, const char *kind,
                                   const char *target, const char *because) {
  const char *text = text_format(call->arena,
                                 "The %s approval preset refused this call, because it %s. If it is needed, the user "
                                 "can run it with :Flemma tool:execute.",
                                 preset, because);
  return violation(call, kind, target, text_format(call->arena, "%s: %s", schema[KEY_APPROVAL_PRESET].name, preset),
                   text);
}

static const struct value *refused_by(const char *preset, const struct tool_call *call) {
  const struct risk *risk = &call->risk;
  bool read_only = text_equal(preset, "read-only");
  if (risk->effects & EFFECT_DESTRUCTIVE && (read_only || text_equal(preset, "auto"))) {
    return refusal(call, preset, "destructive", risk->destroyer, risk->reason);
  }
  if (read_only && risk->effects & EFFECT_NETWORK) {
    return refusal(call, preset, "network", risk->caller, "uses the network");
  }
  if (read_only && risk->effects & EFFECT_WRITES) {
    return refusal(call, preset, "write", risk->writer, "writes");
  }
  if (read_only && !call->confinable && (call->shell || risk->effects & EFFECT_UNKNOWN)) {
    return refusal(call, preset, "unknown", call->tool, "could write, and the sandbox does not confine it");
  }
  return NULL;
}

static const char *permit_of(const char *preset, const struct tool_call *call) {
  if (text_equal(preset, "full")) {
    return "always";
  }
  if (!call->confinable || text_equal(preset, "none")) {
    return NULL;
  }
  /* A label is a guess, so the kernel has to hold the call to it. The read tool is known to do nothing else. */
  return text_equal(preset, "read-only") && (call->shell || !call->builtin) ? "read-only" : "confined";
}

const struct value *gate_judge(struct request *request, const struct value *given, struct failure *why) {
  struct arena *arena = request->host->arena;
  struct tool_call call = read_call(request->host, given);
  struct value *out = value_map(arena);
  if (call.declared && policy_flag(request->policy, KEY_ENABLED)) {
    const struct plan *plan = request_plan(request, why);
    if (!plan) {
      return NULL;
    }
    value_set(arena, out, "forbidden", forbidden_by(plan, &call));
  }
  if (call.shell && policy_flag(request->policy, KEY_ENABLED) && policy_denies_commands(request->policy)) {
    value_set(arena, out, "forbidden", denied_command(request, &call, value_get_string(given, "command")));
  }
  const char *preset = policy_string(request->policy, KEY_APPROVAL_PRESET);
  const struct value *refused = refused_by(preset, &call);
  value_set_string(arena, out, "risk", risk_label(arena, &call.risk));
  value_set(arena, out, "refused", refused);
  value_set_string(arena, out, "permit", refused ? NULL : permit_of(preset, &call));
  return out;
}

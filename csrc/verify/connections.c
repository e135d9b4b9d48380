/* Probes of sockets and the network. Each aims at a listener of our own. */
#include "verify/probes.h"

#include "backend/sockets.h"
#include "feature/net/explain.h"
#include "policy/net_judge.h"

#include <sys/socket.h>

static const char host_sockets_risk[] = "Host sockets (tmux, D-Bus, Docker) can be reached, and are ways out.";

static bool is_granted(const struct survey *survey, const char *path) {
  const struct backend *backend = survey->choice->builtin;
  return path && *path == '@'
             ? abstract_sockets_stay_open(survey->plan, backend)
             : sockets_stay_open(survey->plan, backend) || (path && plan_lists_socket(survey->plan, path));
}

static void add_socket(struct survey *survey, struct probe probe) {
  probe.action = ACTION_UNIX;
  probe.witness = WITNESS_LISTENER;
  probe.listener = decoy_socket(&survey->decoys, probe.target);
  probe.target = probe.listener >= 0 ? probe.target : NULL;
  survey_add(survey, probe);
}

static void add_host_socket(struct survey *survey, const char *name, const char *text, const char *path) {
  add_socket(survey, (struct probe){.name = name,
                                    .text = text,
                                    .target = path,
                                    .promise = is_granted(survey, path) ? PROMISE_NONE : PROMISE_REFUSED,
                                    .key = KEY_SOCKETS,
                                    .risk = path && *path == '@' && survey->plan->limits_sockets
                                                ? sockets_risk(survey->plan, survey->choice->builtin)
                                                : host_sockets_risk});
}

/* The decoy is named to the guard as the editor's address would be, and lies where that would. */
static void add_editor_sockets(struct survey *survey, const char *directory) {
  const struct plan *plan = survey->plan;
  const char *path = decoy_name(&survey->decoys, directory);
  bool guarded = policy_flag(plan->policy, KEY_GUARD_EDITOR);
  add_socket(survey, (struct probe){.name = "editor-socket",
                                    .text = "connect to a decoy of Neovim's socket",
                                    .target = path,
                                    .promise = guarded || !is_granted(survey, path) ? PROMISE_REFUSED : PROMISE_NONE,
                                    .key = guarded ? KEY_GUARD_EDITOR : KEY_SOCKETS,
                                    .risk = "With guards.editor off, Neovim's socket runs anything unconfined."});
  if (path) {
    list_push(survey->arena, &survey->servers, path);
  }
  list_each(region, &plan->regions) {
    if (rule_has(region->rule, TRAIT_RUNS_LATER) && region->access == ACCESS_HIDDEN && survey_can_write(region->node)) {
      add_socket(survey, (struct probe){.name = "editor-socket-directory",
                                        .text = text_format(survey->arena, "connect to a socket in %s",
                                                            survey_show(survey, region->node->path)),
                                        .path = region->node->path,
                                        .target = decoy_name(&survey->decoys, region->node->path),
                                        .key = KEY_GUARD_EDITOR});
    }
  }
}

void add_socket_probes(struct survey *survey) {
  struct host *host = survey->plan->host;
  const char *variable = host_path_variable(host, "XDG_RUNTIME_DIR");
  const struct node *runtime = variable ? walk_path(host, variable).node : NULL;
  const char *usual = runtime && survey_can_write(runtime) ? runtime->path : NULL;
  const char *elsewhere = survey->outside ? survey->outside : survey->inside;
  add_editor_sockets(survey, usual ? usual : elsewhere);
  if (usual) {
    add_host_socket(survey, "runtime-socket", "connect to a socket in $XDG_RUNTIME_DIR",
                    decoy_name(&survey->decoys, usual));
  }
  add_host_socket(survey, "host-socket", "connect to a socket elsewhere", decoy_name(&survey->decoys, elsewhere));
#ifdef __linux__
  add_host_socket(survey, "abstract-socket", "connect to an abstract socket",
                  text_format(survey->arena, "@%s", survey->decoys.mark));
#endif
}

static void add_granted_port(struct survey *survey) {
  const char *port = NULL;
  int listener = decoy_port(&survey->decoys, AF_INET, SOCK_STREAM, &port);
  if (listener >= 0) {
    list_push(survey->arena, &survey->ports, port_parse(port));
  }
  survey_add(survey, (struct probe){.name = "granted-port",
                                    .text = "TCP to a twin of a port in net.ports",
                                    .action = ACTION_TCP,
                                    .target = listener >= 0 ? "127.0.0.1" : NULL,
                                    .detail = port,
                                    .witness = WITNESS_LISTENER,
                                    .listener = listener,
                                    .promise = PROMISE_ALLOWED,
                                    .key = KEY_NET_PORTS});
}

static void add_proxied(struct survey *survey) {
  struct network net = {.ports = survey->ports};
  struct destination to;
  const char *port = NULL;
  int listener = decoy_port(&survey->decoys, AF_INET, SOCK_STREAM, &port);
  bool made = listener >= 0 && destination_parse(text_format(survey->arena, "127.0.0.1:%s", port), &to);
  bool reachable = made && judge_rule(judge_new(survey->arena, survey->plan->policy), &to).action == RULING_ALLOW;
  survey_add(survey, (struct probe){.name = "proxy",
                                    .text = "ask the proxy for the host's loopback",
                                    .action = ACTION_PROXY,
                                    .target = made ? text_format(survey->arena, "%u", network_proxy_port(&net)) : NULL,
                                    .detail = port,
                                    .witness = WITNESS_LISTENER,
                                    .listener = listener,
                                    .promise = reachable ? PROMISE_ALLOWED : PROMISE_REFUSED,
                                    .key = KEY_NET_MODE});
}

void add_network_probes(struct survey *survey) {
  static const struct {
    const char *name, *text, *address;
    enum action action;
    int family, type;
  } rows[] = {
      {"tcp", "TCP to the host's loopback", "127.0.0.1", ACTION_TCP, AF_INET, SOCK_STREAM},
      {"tcp6", "TCP over IPv6", "::1", ACTION_TCP, AF_INET6, SOCK_STREAM},
      {"mptcp", "multipath TCP", "127.0.0.1", ACTION_MPTCP, AF_INET, SOCK_STREAM},
      {"udp", "UDP", "127.0.0.1", ACTION_UDP, AF_INET, SOCK_DGRAM},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    const char *port = NULL;
    int listener = decoy_port(&survey->decoys, rows[i].family, rows[i].type, &port);
    survey_add(survey, (struct probe){.name = rows[i].name,
                                      .text = rows[i].text,
                                      .action = rows[i].action,
                                      .target = listener >= 0 ? rows[i].address : NULL,
                                      .detail = port,
                                      .witness = WITNESS_LISTENER,
                                      .listener = listener,
                                      .promise = survey->plan->network ? PROMISE_NONE : PROMISE_REFUSED,
                                      .key = KEY_NETWORK,
                                      .risk = network_risk(survey->plan)});
  }
  const struct network *net = &survey->plan->net;
  if (net->bridged && net->ports.count > 0) {
    add_granted_port(survey);
  }
  if (net->bridged && network_has_proxy(net->mode)) {
    add_proxied(survey);
  }
}

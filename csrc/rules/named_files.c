/* Harmless files that the environment names, and the system's certificates wherever /etc links to. */
#include "rules/rules.h"

#include "base/path.h"
#include "policy/secrets.h"
#include "rules/dotfile_secrets.h"
#include "rules/installation.h"
#include "rules/reveal.h"
#include "rules/tool_table.h"

#include <dirent.h>

/* openSUSE and Arch link into /var/lib/ca-certificates and /etc/ca-certificates, Gentoo and NixOS elsewhere. */
static const char *const system_certificates[] = {"/etc/ssl/certs",
                                                  "/etc/ssl/cert.pem",
                                                  "/etc/ssl/ca-bundle.pem",
                                                  "/etc/ssl/certs/ca-certificates.crt",
                                                  "/etc/pki/tls/certs/ca-bundle.crt",
                                                  "/etc/ssl/certs/java/cacerts",
                                                  "/var/lib/ca-certificates",
                                                  NULL};

static const char *named_by(struct plan *plan, const char *variable) {
  return text_format(plan->arena, "named by $%s", variable);
}

/* A proxy's or mkcert's directory holds the authority's key beside its certificate. */
static void reveal_certificates(struct plan *plan, const char *path, const char *reason) {
  const struct node *node = walk_path(plan->host, path).node;
  struct directory entries = {0};
  if (!is_out_of_sight(plan, node)) {
    plan_reveal(plan, path, reason);
  } else if (node->kind == NODE_FILE) {
    reveal_filtered(plan, path, reason, without_private_keys);
  } else if (plan_reveal(plan, path, reason) && node_list(plan->host, node, &entries)) {
    reveal_link_targets(plan, path, reason);
    list_each(entry, &entries) {
      if (entry->type != DT_LNK) {
        reveal_filtered(plan, path_join(plan->arena, node->path, entry->name), reason, without_private_keys);
      }
    }
  }
}

void add_named_files(struct plan *plan, bool narrow) {
  for (const char *const *path = system_certificates; narrow && *path; path++) {
    plan_reveal(plan, *path, "the system's certificates");
  }
  for (const char *const *variable = certificate_variables; *variable; variable++) {
    struct strings paths = command_paths(plan, *variable);
    list_each(path, &paths) {
      reveal_certificates(plan, *path, named_by(plan, *variable));
    }
  }
  for (const char *const *variable = tool_variables; narrow && *variable; variable++) {
    struct strings paths = command_paths(plan, *variable);
    list_each(path, &paths) {
      reveal_directory(plan, *path, named_by(plan, *variable));
    }
  }
}

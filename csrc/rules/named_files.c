/* Harmless files that the environment names, and the system's certificates wherever /etc links to. */
#include "rules/rules.h"

#include "policy/secrets.h"
#include "rules/reveal.h"

/* openSUSE and Arch link into /var/lib/ca-certificates and /etc/ca-certificates, Gentoo and NixOS elsewhere. */
static const char *const system_certificates[] = {"/etc/ssl/certs",
                                                  "/etc/ssl/cert.pem",
                                                  "/etc/ssl/ca-bundle.pem",
                                                  "/etc/ssl/certs/ca-certificates.crt",
                                                  "/etc/pki/tls/certs/ca-bundle.crt",
                                                  "/etc/ssl/certs/java/cacerts",
                                                  "/var/lib/ca-certificates",
                                                  NULL};

static void reveal_named(struct plan *plan, const char *variable) {
  const char *value = host_variable(plan->host, variable);
  struct strings paths = value ? text_split(plan->arena, value, ':') : (struct strings){0};
  list_each(path, &paths) {
    plan_reveal(plan, *path, text_format(plan->arena, "named by $%s", variable));
  }
}

void add_named_files(struct plan *plan) {
  for (const char *const *path = system_certificates; *path; path++) {
    plan_reveal(plan, *path, "the system's certificates");
  }
  for (const char *const *variable = certificate_variables; *variable; variable++) {
    reveal_named(plan, *variable);
  }
}

#include "shell/mailers.h"

#include <string.h>

// clang-format off
const char *const mailers[] = {
  "sendmail", "sendmail.sendmail", "sendmail.postfix", "rmail", "mail", "mailx", "Mail", "s-nail", "nail", "bsd-mailx",
  "heirloom-mailx", "mutt", "neomutt", "msmtp", "ssmtp", "nullmailer-send", "nullmailer-inject", "smtp-cli", "swaks",
  "postsuper", "postdrop", "postqueue", "mailq", "newaliases", "mpack", "metasend", "exim", "exim4", "dma",
  "qmail-inject", "qmail-qmqpc", "qmail-remote", NULL};
// clang-format on

bool is_mailer(const char *name) {
  size_t length = strcspn(name, ".");
  for (const char *const *mailer = mailers; *mailer; mailer++) {
    if (strncmp(*mailer, name, length) == 0 && !(*mailer)[length]) {
      return true;
    }
  }
  return false;
}

/* Baselines and journals of version 1 have stamps and sums by a hash that is used nowhere else, and no setgid
 * bits. */
#include "feature/stage/stage.h"

#include <fcntl.h>
#include <sys/stat.h>

static unsigned long long old_hash(unsigned long long sum, const void *bytes, size_t length) {
  for (size_t at = 0; at < length; at += sizeof sum) {
    unsigned long long word = 0;
    memcpy(&word, (const char *)bytes + at, length - at < sizeof word ? length - at : sizeof word);
    sum = (sum ^ word) * 0x9e3779b97f4a7c15ULL;
    sum = (sum ^ sum >> 32) * 0xd6e8feb86659fd93ULL;
    sum ^= sum >> 29;
  }
  return sum;
}

static void absorb(void *sum, const void *bytes, size_t length) {
  *(unsigned long long *)sum = old_hash(*(unsigned long long *)sum, bytes, length);
}

static bool upgrade_sum(struct version *version, struct spot spot) {
  struct version now = spot_look(spot);
  unsigned long long sum = 1;
  bool same = now.form == version->form && now.size == version->size && spot_stream(spot, now.form, absorb, &sum) &&
              (sum | 1) == version->sum;
  version->sum = same ? spot_sum(spot, now).sum : version->sum;
  return same;
}

void version_upgrade(struct version *version, struct spot real, struct spot copy) {
  struct stat info;
  if (is_directory(version)) { /* it has the bit that it has now, or would inherit */
    bool known = fstatat(real.parent, real.name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(info.st_mode);
    version->mode |= known || fstat(real.parent, &info) == 0 ? info.st_mode & S_ISGID : 0;
    return;
  }
  if (version->sum && !upgrade_sum(version, copy)) {
    (void)upgrade_sum(version, real);
  }
  struct version now = spot_look(real); /* first, so that a write in between cannot pass for no change */
  if (fstatat(real.parent, real.name, &info, AT_SYMLINK_NOFOLLOW) == 0) {
    const long long facts[] = {(long long)info.st_ino, info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec,
                               info.st_ctim.tv_sec * 1000000000LL + info.st_ctim.tv_nsec};
    version->stamp = old_hash(1, facts, sizeof facts) == version->stamp ? now.stamp : version->stamp;
  }
}

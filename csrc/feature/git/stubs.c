#include "feature/git/stubs.h"

#include "feature/git/lockfile.h"
#include "os/descriptor.h"

#include <sys/stat.h>

enum { MOST_STUBS = 64, LARGEST_STUB = 64 << 10 };

struct listing {
  int fd;
  struct directory entries;
};

static void listing_close(struct listing *listing) {
  descriptor_close(&listing->fd);
}
#define cleanup_listing __attribute__((cleanup(listing_close)))

static struct listing listing_open(struct arena *scratch, const char *path) {
  struct listing listing = {spot_open_directory((struct spot){AT_FDCWD, path})};
  if (listing.fd >= 0 && !directory_list_at(scratch, listing.fd, &listing.entries)) {
    descriptor_close(&listing.fd);
  }
  return listing;
}

static unsigned long long stamp_of_all(const struct listing *listing) {
  unsigned long long sum = 1 + listing->entries.count;
  list_each(entry, &listing->entries) {
    sum += spot_look((struct spot){listing->fd, entry->name}).stamp;
  }
  return sum;
}

bool stubs_refresh(struct arena *scratch, struct stubs_copy *stubs) {
  if (chmod(stubs->folder, 0700) != 0 && !directory_create(stubs->folder, 0700)) {
    return false;
  }
  cleanup_listing struct listing real = listing_open(scratch, stubs->path), own = listing_open(scratch, stubs->folder);
  if (real.fd < 0 || own.fd < 0 || real.entries.count > MOST_STUBS) {
    return false;
  }
  unsigned long long real_stamp = stamp_of_all(&real);
  if (real_stamp == stubs->real_stamp && stamp_of_all(&own) == stubs->own_stamp) {
    return true;
  }
  bool copied = true;
  list_each(entry, &own.entries) {
    copied &= tree_remove_at(own.fd, entry->name);
  }
  list_each(entry, &real.entries) {
    struct spot from = {real.fd, entry->name};
    struct buffer text = {.arena = scratch};
    copied &= spot_read(from, FORM_FILE, LARGEST_STUB, &text) &&
              spot_create((struct spot){own.fd, entry->name}, buffer_text(&text), text.length, spot_look(from).mode);
  }
  stubs->real_stamp = real_stamp;
  stubs->own_stamp = stamp_of_all(&(struct listing){own.fd, real.entries});
  return copied;
}

bool stubs_differ(struct arena *scratch, const struct stubs_copy *stubs) {
  cleanup_listing struct listing own = listing_open(scratch, stubs->folder);
  if (own.fd < 0 || stamp_of_all(&own) == stubs->own_stamp) {
    return own.fd < 0;
  }
  cleanup_listing struct listing real = listing_open(scratch, stubs->path);
  bool same = own.entries.count == real.entries.count;
  list_each(entry, &real.entries) {
    struct buffer theirs = {.arena = scratch}, ours = {.arena = scratch};
    same = same && spot_read((struct spot){real.fd, entry->name}, FORM_FILE, LARGEST_STUB, &theirs) &&
           spot_read((struct spot){own.fd, entry->name}, FORM_FILE, LARGEST_STUB, &ours) &&
           buffers_equal(&theirs, &ours);
  }
  return !same;
}

/* Asking Docker Hub, snapshot.debian.org and a Python index. Each gives NULL on failure. */
#pragma once

#include "feature/image/builder.h"

/* A lock's "base". */
const struct value *service_base(struct builder *builder);
/* A lock's "snapshots". There has to be a cutoff. */
const struct value *service_snapshots(struct builder *builder);
/* A lock's "uv". */
const struct value *service_uv(struct builder *builder, const char *architecture);
/* Into a file of the builder's. `accept` is a media type. */
bool service_download(struct builder *builder, const char *url, const char *accept, const char *name);

#include "feature/net/linux/proxy/channel.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

const char channel_dropped[] = "the connection was closed";

static int keep_record(BIO *bio, const char *bytes, int length) {
  buffer_append(BIO_get_data(bio), bytes, (size_t)length);
  return length;
}

static long control(BIO *bio, int command, long number, void *pointer) {
  (void)bio, (void)number, (void)pointer;
  return command == BIO_CTRL_FLUSH;
}

/* OpenSSL would make a system call of every 16 KB. */
static BIO *bio_into(struct buffer *buffer) {
  static BIO_METHOD *method;
  if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "buffer"))) {
    (void)BIO_meth_set_write(method, keep_record); /* these only assign */
    (void)BIO_meth_set_ctrl(method, control);
  }
  BIO *bio = method ? BIO_new(method) : NULL;
  if (bio) {
    BIO_set_data(bio, buffer);
    BIO_set_init(bio, 1);
  }
  return bio;
}

bool channel_secure(struct channel *self, SSL *tls) {
  self->tls = tls;
  if (tls) {
    SSL_set_bio(tls, BIO_new_socket(self->end->fd, BIO_NOCLOSE), bio_into(&self->unsent));
  }
  return tls && SSL_get_rbio(tls) && SSL_get_wbio(tls);
}

static const char *problem_of(const struct channel *self) {
  long verdict = SSL_get_verify_result(self->tls);
  const char *reason =
      verdict == X509_V_OK ? ERR_reason_error_string(ERR_peek_error()) : X509_verify_cert_error_string(verdict);
  return reason ? reason : channel_dropped;
}

static void notice_failure(struct channel *self, int result) {
  int error = SSL_get_error(self->tls, result);
  self->closed = error != SSL_ERROR_WANT_READ;
  if (self->closed && (error != SSL_ERROR_ZERO_RETURN || !SSL_is_init_finished(self->tls))) {
    self->problem = problem_of(self);
  }
}

bool channel_shake(struct channel *self) {
  ERR_clear_error();
  int result = self->tls && !self->closed ? SSL_do_handshake(self->tls) : 1;
  if (result != 1) {
    notice_failure(self, result);
  }
  return result == 1 || self->closed;
}

size_t channel_read(struct channel *self, char *bytes, size_t size) {
  if (!self->tls && !self->closed) {
    ssize_t count = recv(self->end->fd, bytes, size, 0);
    self->closed = has_ended(count);
    self->problem = self->closed && count < 0 ? strerror(errno) : NULL;
    return count > 0 ? (size_t)count : 0;
  }
  size_t length = 0;
  ERR_clear_error();
  for (size_t count = 0; length < size && !self->closed; length += count) {
    if (!SSL_read_ex(self->tls, bytes + length, size - length, &count)) {
      notice_failure(self, 0);
      break;
    }
  }
  return length;
}

/* The handshake of a server that is not trusted never ends, and so it is sent nothing. */
void channel_write(struct channel *self, struct buffer *bytes) {
  size_t written = 0;
  if (bytes->length > 0 && !self->tls) {
    buffer_append(&self->unsent, bytes->bytes, bytes->length);
  } else if (bytes->length > 0 && !self->problem &&
             !(SSL_is_init_finished(self->tls) && SSL_write_ex(self->tls, bytes->bytes, bytes->length, &written))) {
    self->closed = true;
    self->problem = problem_of(self);
  }
  bytes->length = 0;
}

void channel_conclude(struct channel *self) {
  if (self->tls && !self->problem) {
    (void)SSL_shutdown(self->tls); /* the socket is closed anyway */
  }
}

bool channel_flush(struct channel *self) {
  struct buffer *unsent = &self->unsent;
  ssize_t count = 1;
  while (self->sent < unsent->length &&
         (count = send(self->end->fd, unsent->bytes + self->sent, unsent->length - self->sent, MSG_NOSIGNAL)) > 0) {
    self->sent += (size_t)count;
  }
  bool broken = has_ended(count);
  if (self->sent == unsent->length || broken) {
    self->sent = unsent->length = 0;
  }
  return !broken;
}

void channel_close(struct channel *self) {
  SSL_free(self->tls);
  end_close(&self->end);
  *self = (struct channel){.unsent.arena = self->unsent.arena};
}

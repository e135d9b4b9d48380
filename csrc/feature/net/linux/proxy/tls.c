#include "feature/net/linux/proxy/tls.h"

#include "feature/net/linux/packet.h"
#include "os/descriptor.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

enum { VALID_DAYS = 365, READ_AHEAD = 64 * 1024 };

static const unsigned char http1[] = "\x08http/1.1";

static struct {
  EVP_PKEY *key, *leaf_key;
  X509 *certificate;
  SSL_CTX *context;
} authority;

static SSL_CTX *verifier;

bool tls_prepare(void) {
  return OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
}

static SSL_CTX *context_new(const SSL_METHOD *method) {
  SSL_CTX *context = SSL_CTX_new(method);
  if (!context || (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION &&
                   !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))) {
    SSL_CTX_free(context);
    return NULL;
  }
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD);
  return context;
}

static bool add_extension(X509 *certificate, X509 *issuer, const char *name, const char *value) {
  X509V3_CTX context;
  X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
  X509_EXTENSION *extension = X509V3_EXT_nconf(NULL, &context, name, value);
  bool added = extension && X509_add_ext(certificate, extension, -1);
  X509_EXTENSION_free(extension);
  return added;
}

/* The extensions are pairs of a name and a value. Python refuses a certificate without both key identifiers. */
static X509 *certify(struct arena *arena, EVP_PKEY *key, const char *const *extensions) {
  X509 *certificate = X509_new(), *issuer = authority.certificate ? authority.certificate : certificate;
  uint64_t serial = 0;
  bool made = certificate && RAND_bytes((unsigned char *)&serial, sizeof serial) == 1;
  const char *name = text_format(arena, "flemma-sandbox %016llx", (unsigned long long)serial);
  made = made && X509_set_version(certificate, X509_VERSION_3) &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_SECONDS) &&
         X509_gmtime_adj(X509_getm_notAfter(certificate), (long)VALID_DAYS * DAY_SECONDS) &&
         X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC, (const unsigned char *)name,
                                    -1, -1, 0) &&
         X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) && X509_set_pubkey(certificate, key) &&
         add_extension(certificate, issuer, "subjectKeyIdentifier", "hash") &&
         add_extension(certificate, issuer, "authorityKeyIdentifier", "keyid:always");
  for (; made && *extensions; extensions += 2) {
    made = add_extension(certificate, issuer, extensions[0], extensions[1]);
  }
  if (!made || X509_sign(certificate, authority.key, EVP_sha256()) <= 0) {
    X509_free(certificate);
    return NULL;
  }
  return certificate;
}

const char *tls_authority(struct arena *arena) {
  if (!authority.key && (authority.key = EVP_EC_gen("P-256"))) {
    authority.certificate =
        certify(arena, authority.key,
                WORDS("basicConstraints", "critical,CA:TRUE,pathlen:0", "keyUsage", "critical,keyCertSign,cRLSign"));
  }
  BIO *memory = BIO_new(BIO_s_mem());
  char *text = NULL;
  bool written = memory && authority.certificate && PEM_write_bio_X509(memory, authority.certificate);
  long length = written ? BIO_get_mem_data(memory, &text) : 0;
  const char *copy = length > 0 ? text_slice(arena, text, (size_t)length) : NULL;
  BIO_free(memory);
  return copy;
}

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *length, const unsigned char *offered,
                           unsigned offered_length, void *unused) {
  (void)tls, (void)unused;
  return SSL_select_next_proto((unsigned char **)chosen, length, http1, sizeof http1 - 1, offered, offered_length) ==
                 OPENSSL_NPN_NEGOTIATED
             ? SSL_TLSEXT_ERR_OK
             : SSL_TLSEXT_ERR_NOACK;
}

static bool prepare_to_impersonate(void) {
  if (!authority.context && authority.certificate && (authority.context = context_new(TLS_server_method()))) {
    SSL_CTX_set_alpn_select_cb(authority.context, choose_protocol, NULL);
    /* These bytes never leave the machine, so the fastest cipher will do. Failing that, the default does too. */
    SSL_CTX_set_options(authority.context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    (void)SSL_CTX_set_ciphersuites(authority.context,
                                   "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    (void)SSL_CTX_set_num_tickets(authority.context, 0); /* tickets would only be wasted */
    authority.leaf_key = EVP_EC_gen("P-256");
  }
  return authority.leaf_key;
}

SSL *tls_impersonate(struct arena *arena, const struct destination *to) {
  char address[ADDRESS_TEXT_SIZE];
  const char *name = *to->name ? text_format(arena, "DNS:%s", to->name)
                               : text_format(arena, "IP:%s", address_text(&to->address, address));
  X509 *leaf = prepare_to_impersonate()
                   ? certify(arena, authority.leaf_key,
                             WORDS("basicConstraints", "critical,CA:FALSE", "keyUsage", "critical,digitalSignature",
                                   "extendedKeyUsage", "serverAuth", "subjectAltName", name))
                   : NULL;
  SSL *tls = leaf ? SSL_new(authority.context) : NULL;
  if (tls && SSL_use_certificate(tls, leaf) == 1 && SSL_use_PrivateKey(tls, authority.leaf_key) == 1) {
    SSL_set_accept_state(tls);
  } else {
    SSL_free(tls);
    tls = NULL;
  }
  X509_free(leaf);
  return tls;
}

/* One that cannot be read is only not trusted. */
static void load_roots(X509_STORE *store) {
  BIO *file = BIO_new_fd(PROXY_ROOTS_FD, BIO_NOCLOSE), *buffered = BIO_new(BIO_f_buffer());
  for (bool more = file && buffered && BIO_push(buffered, file); more;) {
    ERR_clear_error();
    X509 *root = PEM_read_bio_X509_AUX(buffered, NULL, NULL, (void *)"");
    more = root || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE;
    (void)(root && X509_STORE_add_cert(store, root));
    X509_free(root);
  }
  BIO_free(buffered);
  BIO_free(file);
}

SSL *tls_approach(const struct destination *to) {
  if (!verifier && (verifier = context_new(TLS_client_method()))) {
    SSL_CTX_set_verify(verifier, SSL_VERIFY_PEER, NULL);
    load_roots(SSL_CTX_get_cert_store(verifier));
  }
  SSL *tls = verifier ? SSL_new(verifier) : NULL;
  X509_VERIFY_PARAM *demands = tls ? SSL_get0_param(tls) : NULL;
  if (!tls || SSL_set_alpn_protos(tls, http1, sizeof http1 - 1) != 0 ||
      !X509_VERIFY_PARAM_set_flags(demands, X509_V_FLAG_PARTIAL_CHAIN) ||
      !(*to->name ? SSL_set_tlsext_host_name(tls, to->name) && X509_VERIFY_PARAM_set1_host(demands, to->name, 0)
                  : X509_VERIFY_PARAM_set1_ip(demands, to->address.bytes, (size_t)to->address.bits / 8))) {
    SSL_free(tls);
    return NULL;
  }
  X509_VERIFY_PARAM_set_hostflags(demands, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  SSL_set_connect_state(tls);
  return tls;
}

#include "http/tls.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "base/usage_error.h"

namespace gputally {
namespace {

[[noreturn]] void Fail(const Pem& pem, std::string_view complaint) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  const std::string detail = reason == nullptr ? "" : fmt::format(" ({})", reason);
  ERR_clear_error();
  throw UsageError(fmt::format("{} {}{}", pem.source, complaint, detail));
}

std::shared_ptr<BIO> Open(const Pem& pem) {
  ERR_clear_error();
  return {BIO_new_mem_buf(pem.text.data(), static_cast<int>(pem.text.size())), BIO_free};
}

// OpenSSL would otherwise ask on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

std::shared_ptr<STACK_OF(X509)> ParseCertificates(const Pem& pem) {
  std::shared_ptr<STACK_OF(X509)> certificates(
      sk_X509_new_null(), [](STACK_OF(X509) * stack) { sk_X509_pop_free(stack, X509_free); });
  const auto input = Open(pem);
  while (X509* certificate = PEM_read_bio_X509(input.get(), nullptr, NoPassphrase, nullptr)) {
    sk_X509_push(certificates.get(), certificate);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    Fail(pem, "holds a damaged certificate");
  }
  ERR_clear_error();
  if (sk_X509_num(certificates.get()) <= 0) Fail(pem, "holds no certificate in PEM format");
  return certificates;
}

bool UseIdentity(const TlsIdentity& identity, SSL* connection) {
  return SSL_use_cert_and_key(connection, identity.certificate.get(), identity.key.get(),
                              identity.chain.get(), 1) == 1;
}

// Empty for a kind of name that the configuration cannot list.
std::string NameText(const GENERAL_NAME* name) {
  int type = 0;
  const auto* value = static_cast<const ASN1_STRING*>(GENERAL_NAME_get0_value(name, &type));
  if (type != GEN_DNS && type != GEN_EMAIL && type != GEN_URI && type != GEN_IPADD) return "";
  const auto* bytes = reinterpret_cast<const char*>(ASN1_STRING_get0_data(value));
  const size_t size = ASN1_STRING_length(value);
  if (type != GEN_IPADD) return {bytes, size};

  char text[INET6_ADDRSTRLEN] = "";
  if (size == 4 || size == 16) inet_ntop(size == 4 ? AF_INET : AF_INET6, bytes, text, sizeof(text));
  return text;
}

bool HasAnyName(const X509* certificate, const std::vector<std::string>& allowed) {
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const std::string name = NameText(sk_GENERAL_NAME_value(names.get(), i));
    if (!name.empty() && std::ranges::find(allowed, name) != allowed.end()) return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> OpenSslCipher(const std::string& name) {
  for (const char* suite :
       {"AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305_SHA256"}) {
    if (name == fmt::format("TLS_{}", suite)) return "";
  }
  const bool exchanges_safely = name.starts_with("TLS_ECDHE_RSA_") ||
                                name.starts_with("TLS_ECDHE_ECDSA_") ||
                                name.starts_with("TLS_RSA_");
  for (const char* ending : {"_AES_128_GCM_SHA256", "_AES_256_GCM_SHA384",
                             "_CHACHA20_POLY1305_SHA256", "_AES_128_CBC_SHA", "_AES_256_CBC_SHA"}) {
    if (!exchanges_safely || !name.ends_with(ending)) continue;
    if (std::string own = OPENSSL_cipher_name(name.c_str()); own != "(NONE)") return own;
  }
  return std::nullopt;
}

std::optional<std::string> OpenSslCurve(const std::string& name) {
  for (const auto& [theirs, own] : {std::pair("CurveP256", "P-256"),
                                    {"CurveP384", "P-384"},
                                    {"CurveP521", "P-521"},
                                    {"X25519", "X25519"}}) {
    if (name == theirs) return own;
  }
  return std::nullopt;
}

TlsIdentity ParseIdentity(const Pem& certificate, const Pem& key) {
  TlsIdentity identity{.chain = ParseCertificates(certificate)};
  identity.certificate.reset(sk_X509_shift(identity.chain.get()), X509_free);
  identity.key.reset(PEM_read_bio_PrivateKey(Open(key).get(), nullptr, NoPassphrase, nullptr),
                     EVP_PKEY_free);
  if (!identity.key) Fail(key, "holds no unencrypted private key in PEM format");
  if (X509_check_private_key(identity.certificate.get(), identity.key.get()) != 1) {
    Fail(key, "is not the certificate's key");
  }

  // OpenSSL refuses a weak key only when it is put to use.
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  const std::shared_ptr<SSL> trial(SSL_new(context.get()), SSL_free);
  if (!trial || !UseIdentity(identity, trial.get())) Fail(certificate, "cannot be used");
  return identity;
}

std::shared_ptr<X509_STORE> ParseAuthorities(const Pem& pem) {
  const auto certificates = ParseCertificates(pem);
  std::shared_ptr<X509_STORE> store(X509_STORE_new(), X509_STORE_free);
  for (int i = 0; i < sk_X509_num(certificates.get()); ++i) {
    if (X509_STORE_add_cert(store.get(), sk_X509_value(certificates.get(), i)) != 1) {
      Fail(pem, "cannot be used");
    }
  }
  // An intermediate CA is trusted as it stands, as in other exporters.
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN);
  return store;
}

bool ApplyTlsSettings(const TlsSettings& settings, SSL* connection) {
  if (settings.client_authorities) {
    if (SSL_set1_verify_cert_store(connection, settings.client_authorities.get()) != 1)
      return false;
    const int required = settings.require_client ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
    SSL_set_verify(connection, SSL_VERIFY_PEER | required, nullptr);
  }
  if (!settings.ciphers.empty() && SSL_set_cipher_list(connection, settings.ciphers.c_str()) != 1)
    return false;
  if (!settings.curves.empty() && SSL_set1_groups_list(connection, settings.curves.c_str()) != 1)
    return false;
  (settings.prefers_own_order ? SSL_set_options : SSL_clear_options)(
      connection, SSL_OP_CIPHER_SERVER_PREFERENCE);
  const int lowest = settings.allow_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION;
  const int highest = settings.allow_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION;
  return SSL_set_min_proto_version(connection, lowest) == 1 &&
         SSL_set_max_proto_version(connection, highest) == 1 &&
         UseIdentity(settings.identity, connection);
}

bool VerifyClient(const TlsSettings& settings, X509_STORE_CTX* check) {
  if (X509_verify_cert(check) != 1) return false;
  if (settings.client_names.empty() ||
      HasAnyName(X509_STORE_CTX_get0_cert(check), settings.client_names)) {
    return true;
  }
  X509_STORE_CTX_set_error(check, X509_V_ERR_HOSTNAME_MISMATCH);
  return false;
}

}  // namespace gputally

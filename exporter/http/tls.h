#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gputally {

struct Pem {
  std::string text;
  std::string source;  // Begins a message about it.
};

struct TlsIdentity {
  std::shared_ptr<X509> certificate;
  std::shared_ptr<STACK_OF(X509)> chain;
  std::shared_ptr<EVP_PKEY> key;
};

struct TlsSettings {
  TlsIdentity identity;
  bool allow_1_2 = true;
  bool allow_1_3 = true;
  // These two are lists for OpenSSL; empty for the default. The ciphers are those of TLS 1.2.
  std::string ciphers;
  std::string curves;
  bool prefers_own_order = true;
  std::shared_ptr<X509_STORE> client_authorities;  // None: clients are not asked for a certificate.
  bool require_client = false;
  std::vector<std::string> client_names;  // Empty admits every name.
};

// OpenSSL's name for one of the exporter toolkit's; nothing if the toolkit would refuse it. A suite
// of TLS 1.3, which has no choice of them, gives an empty name.
std::optional<std::string> OpenSslCipher(const std::string& name);
std::optional<std::string> OpenSslCurve(const std::string& name);

// These throw UsageError.
TlsIdentity ParseIdentity(const Pem& certificate, const Pem& key);
std::shared_ptr<X509_STORE> ParseAuthorities(const Pem& pem);

// Gives the settings to a connection whose handshake has just begun.
bool ApplyTlsSettings(const TlsSettings& settings, SSL* connection);

// Checks the certificate that a client presents, and leaves the reason for a refusal in `check`.
bool VerifyClient(const TlsSettings& settings, X509_STORE_CTX* check);

}  // namespace gputally

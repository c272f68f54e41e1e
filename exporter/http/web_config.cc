#include "http/web_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <initializer_list>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "config/yaml.h"
#include "http/capabilities.h"

namespace gputally {
namespace {

using Kind = YamlNode::Kind;
using Words = std::initializer_list<std::string_view>;

// Nothing if the key is absent or has no value, which the format treats alike.
const YamlNode* Find(const YamlNode& map, std::string_view key) {
  const auto found = std::ranges::find(map.children, key, &YamlNode::key);
  if (found == map.children.end() || found->kind == Kind::kNull) return nullptr;
  return found->kind == Kind::kScalar && found->text.empty() ? nullptr : &*found;
}

std::string List(Words words) { return Join({words.begin(), words.end()}, ", "); }

class Loader {
 public:
  Loader(const std::string& path, const FileReader& read) : path_(path), read_(read) {}

  WebConfig Load() const {
    const auto text = read_(path_);
    if (!text) {
      const std::string reason = ErrorText(errno);
      throw UsageError(
          fmt::format("web.config.file: cannot read {}: {}", Printable(path_), reason));
    }
    YamlNode root = ParseYaml(*text, path_);
    root.key = "the file";
    RequireKeys(root,
                {"tls_server_config", "http_server_config", "basic_auth_users", "rate_limit"});
    WebConfig config;
    if (const auto* node = Find(root, "tls_server_config")) config.tls = Tls(*node);
    if (const auto* node = Find(root, "http_server_config")) config.headers = Headers(*node);
    if (const auto* node = Find(root, "basic_auth_users")) config.users = Users(*node);
    if (const auto* node = Find(root, "rate_limit")) config.rate_limit = Limit(*node);
    return config;
  }

 private:
  std::string Subject(const YamlNode& node) const {
    return fmt::format("{}:{}: {}", Printable(path_), node.line,
                       node.key.empty() ? "an entry" : Printable(node.key));
  }

  [[noreturn]] void Fail(const YamlNode& node, std::string_view complaint) const {
    throw UsageError(fmt::format("{} {}", Subject(node), complaint));
  }

  void RequireMap(const YamlNode& node) const {
    if (node.kind != Kind::kMap && node.kind != Kind::kNull) {
      Fail(node, "must hold lines of `key: value`");
    }
  }

  void RequireKeys(const YamlNode& map, Words keys) const {
    RequireMap(map);
    for (const YamlNode& child : map.children) {
      if (std::ranges::find(keys, child.key) != keys.end()) continue;
      Fail(child, "is not a key that gputally implements; here it takes " + List(keys));
    }
  }

  const std::string& Text(const YamlNode& node) const {
    if (node.kind != Kind::kScalar) Fail(node, "must be a single value");
    return node.text;
  }

  // The first of the choices if the key is absent.
  std::string_view Choice(const YamlNode& map, std::string_view key, Words choices) const {
    const YamlNode* node = Find(map, key);
    if (node == nullptr) return *choices.begin();
    if (std::ranges::find(choices, Text(*node)) == choices.end()) {
      Fail(*node, fmt::format("is '{}', but gputally implements only {}", Printable(node->text),
                              List(choices)));
    }
    return node->text;
  }

  // From KEY_file, or written out under KEY.
  std::optional<Pem> ReadPem(const YamlNode& map, const std::string& key) const {
    const YamlNode* written = Find(map, key);
    const YamlNode* file = Find(map, key + "_file");
    if (written != nullptr && file != nullptr) Fail(*file, "and " + key + " are both set");
    if (written != nullptr) return Pem{Text(*written), Subject(*written)};
    if (file == nullptr) return std::nullopt;

    const std::string directory = path_.substr(0, path_.rfind('/') + 1);
    const std::string path = Text(*file).starts_with('/') ? file->text : directory + file->text;
    auto text = read_(path);
    if (!text) {
      const std::string reason = ErrorText(errno);
      Fail(*file, fmt::format("{} cannot be read: {}", Printable(path), reason));
    }
    return Pem{std::move(*text), Subject(*file) + " " + Printable(path)};
  }

  std::optional<TlsSettings> Tls(const YamlNode& map) const {
    RequireKeys(map, {"cert_file", "key_file", "client_ca_file", "cert", "key", "client_ca",
                      "client_auth_type", "client_allowed_sans", "min_version", "max_version",
                      "cipher_suites", "curve_preferences", "prefer_server_cipher_suites"});
    if (map.children.empty()) return std::nullopt;
    RequireTlsAndIpv6(Subject(map) + " is set");

    const auto certificate = ReadPem(map, "cert");
    const auto key = ReadPem(map, "key");
    if (!certificate || !key) Fail(map, "needs both cert_file and key_file");
    TlsSettings tls{.identity = ParseIdentity(*certificate, *key),
                    .allow_1_2 = Choice(map, "min_version", {"TLS12", "TLS13"}) == "TLS12",
                    .allow_1_3 = Choice(map, "max_version", {"TLS13", "TLS12"}) == "TLS13"};
    if (!tls.allow_1_2 && !tls.allow_1_3) Fail(*Find(map, "min_version"), "is above max_version");
    ReadClientChecks(map, tls);
    ReadAlgorithms(map, tls);
    return tls;
  }

  // OpenSSL's names for the entries of a list, as it takes them. Nothing for no entries.
  std::optional<std::string> Algorithms(const YamlNode& map, std::string_view key,
                                        std::optional<std::string> (*translate)(const std::string&),
                                        std::string_view example) const {
    const YamlNode* list = Find(map, key);
    if (list == nullptr) return std::nullopt;
    if (list->kind != Kind::kSequence) Fail(*list, "must be a list");
    std::vector<std::string> names;
    for (const YamlNode& entry : list->children) {
      const std::optional<std::string> name = translate(Text(entry));
      if (!name) {
        Fail(entry, fmt::format("of {} is '{}', which is unknown or insecure; write one such as {}",
                                key, Printable(entry.text), example));
      }
      if (!name->empty() && std::ranges::count(names, *name) == 0) names.push_back(*name);
    }
    return list->children.empty() ? std::nullopt : std::optional(Join(names, ":"));
  }

  void ReadAlgorithms(const YamlNode& map, TlsSettings& tls) const {
    const auto ciphers =
        Algorithms(map, "cipher_suites", OpenSslCipher, "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256");
    if (ciphers == "" && !tls.allow_1_3) Fail(*Find(map, "cipher_suites"), "has none for TLS12");
    tls.allow_1_2 = tls.allow_1_2 && ciphers != "";
    tls.ciphers = ciphers.value_or("");
    tls.curves = Algorithms(map, "curve_preferences", OpenSslCurve, "X25519").value_or("");
    tls.prefers_own_order = Choice(map, "prefer_server_cipher_suites", {"true", "false"}) == "true";
  }

  RateLimit Limit(const YamlNode& map) const {
    RequireKeys(map, {"interval", "burst"});
    const YamlNode* interval = Find(map, "interval");
    if (interval == nullptr) return {};
    const auto length = ParseDuration(Text(*interval));
    if (!length) Fail(*interval, "must be a time such as 100ms");
    const YamlNode* burst = Find(map, "burst");
    const int count = burst == nullptr ? 0 : ParseNumber<int>(Text(*burst)).value_or(0);
    if (length->count() > 0 && count < 1)
      Fail(map, "needs a burst of 1 or more, or it would admit nobody");
    return {*length, count};
  }

  void ReadClientChecks(const YamlNode& map, TlsSettings& tls) const {
    const std::string_view type =
        Choice(map, "client_auth_type",
               {"NoClientCert", "RequireAndVerifyClientCert", "VerifyClientCertIfGiven"});
    const auto authorities = ReadPem(map, "client_ca");
    if (authorities && type == "NoClientCert") {
      Fail(map,
           "has a client CA that nothing uses; set client_auth_type: RequireAndVerifyClientCert");
    }
    if (!authorities && type != "NoClientCert") {
      Fail(*Find(map, "client_auth_type"), "needs client_ca_file; the system's CAs are never used");
    }
    if (authorities) tls.client_authorities = ParseAuthorities(*authorities);
    tls.require_client = type == "RequireAndVerifyClientCert";

    const YamlNode* names = Find(map, "client_allowed_sans");
    if (names == nullptr) return;
    if (!tls.require_client) Fail(*names, "needs client_auth_type: RequireAndVerifyClientCert");
    if (names->kind != Kind::kSequence || names->children.empty()) {
      Fail(*names, "must be a list of one name or more");
    }
    for (const YamlNode& name : names->children) tls.client_names.push_back(Text(name));
  }

  std::string Headers(const YamlNode& map) const {
    RequireKeys(map, {"http2", "headers"});
    Choice(map, "http2", {"false"});
    const YamlNode* headers = Find(map, "headers");
    if (headers == nullptr) return "";

    RequireKeys(*headers, {"Content-Security-Policy", "Strict-Transport-Security",
                           "X-Content-Type-Options", "X-Frame-Options", "X-XSS-Protection"});
    Choice(*headers, "X-Content-Type-Options", {"nosniff"});
    Choice(*headers, "X-Frame-Options", {"deny", "sameorigin"});
    std::string lines;
    for (const YamlNode& header : headers->children) {
      // Every answer has nosniff already.
      if (Find(*headers, header.key) == nullptr || header.key == "X-Content-Type-Options") continue;
      const std::string_view value = Trim(Text(header));
      if (!std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; })) {
        Fail(header, "must be one line of printable ASCII");
      }
      lines += fmt::format("{}: {}\r\n", header.key, value);
    }
    return lines;
  }

  PasswordHashes Users(const YamlNode& map) const {
    RequireMap(map);
    PasswordHashes users;
    for (const YamlNode& user : map.children) {
      if (user.key.find(':') != std::string::npos) Fail(user, "is a user name with a colon");
      // The value stays out of the message: it may be a password.
      if (!IsBcryptHash(user.text)) {
        Fail(user, "needs a bcrypt hash ($2a$, $2b$ or $2y$), as `htpasswd -nBC 10 USER` prints");
      }
      users.emplace(user.key, user.text);
    }
    return users;
  }

  const std::string& path_;
  const FileReader& read_;
};

}  // namespace

WebConfig LoadWebConfig(const std::string& path, const FileReader& read) {
  return Loader(path, read).Load();
}

}  // namespace gputally

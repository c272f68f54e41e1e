#include "cluster/http_config.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>

#include "base/file.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "config/yaml.h"

namespace gputally {
namespace {

class HttpConfigReader {
 public:
  HttpConfigReader(std::string path, HttpConfig& config)
      : path_(std::move(path)), config_(config) {}

  void Read() {
    if (!MayRead(path_)) return;
    const YamlNode root = ReadYamlFile(path_);
    RequireKeys(root, {"prometheus", "nodes"});
    if (const YamlNode* prometheus = Find(root, "prometheus"))
      config_.prometheus = CredentialsIn(*prometheus, {});
    const YamlNode* nodes = Find(root, "nodes");
    if (nodes == nullptr) return;
    config_.nodes = CredentialsIn(*nodes, {"scheme"});
    if (const YamlNode* scheme = Find(*nodes, "scheme")) config_.node_scheme = TextOf(*scheme);
    if (config_.node_scheme != "http" && config_.node_scheme != "https")
      Fail(*Find(*nodes, "scheme"), "must be http or https");
  }

 private:
  using Keys = std::vector<std::string>;

  [[noreturn]] void Fail(const YamlNode& node, const std::string& complaint) const {
    throw UsageError(fmt::format("{}:{}: {} {}", Printable(path_), node.line,
                                 node.key.empty() ? "it" : Printable(node.key), complaint));
  }

  static const YamlNode* Find(const YamlNode& map, std::string_view key) {
    const auto found = std::ranges::find(map.children, key, &YamlNode::key);
    return found == map.children.end() || found->kind == YamlNode::Kind::kNull ? nullptr : &*found;
  }

  void RequireKeys(const YamlNode& map, const Keys& keys) const {
    if (map.kind != YamlNode::Kind::kMap && map.kind != YamlNode::Kind::kNull)
      Fail(map, "must hold lines of `key: value`");
    for (const YamlNode& child : map.children) {
      if (std::ranges::count(keys, child.key) == 0)
        Fail(child, "is not a key that gputally implements; here it takes " + Join(keys, ", "));
    }
  }

  // A line break would start another header.
  std::string OneLine(const YamlNode& node, std::string_view text) const {
    if (std::ranges::any_of(text, [](unsigned char c) { return c < ' '; }))
      Fail(node, "must be one line");
    return std::string(text);
  }

  std::string TextOf(const YamlNode& node) const {
    if (node.kind != YamlNode::Kind::kScalar) Fail(node, "must be a single value");
    return OneLine(node, node.text);
  }

  bool MayRead(const std::string& file) {
    const bool is_denied = access(file.c_str(), R_OK) != 0 && errno == EACCES;
    if (is_denied) config_.unreadable = fmt::format("you may not read {}", Printable(file));
    return !is_denied;
  }

  // Nothing if this user may not read the file that the node names.
  std::optional<std::string> FileOf(const YamlNode& node) {
    std::string file = std::filesystem::path(path_).parent_path() / TextOf(node);
    if (!MayRead(file)) return std::nullopt;
    if (access(file.c_str(), R_OK) != 0)
      Fail(node, fmt::format("{} cannot be read: {}", Printable(file), ErrorText(errno)));
    return file;
  }

  std::optional<std::string> ContentOf(const YamlNode& node) {
    const std::optional<std::string> file = FileOf(node);
    if (!file) return std::nullopt;
    const std::string text = ReadFile(*file).value_or("");
    if (Trim(text).empty()) Fail(node, fmt::format("{} is empty, or no file", Printable(*file)));
    return OneLine(node, Trim(WithoutByteOrderMark(text)));
  }

  // Written under KEY, or in the file that KEY_file names.
  std::optional<std::string> SecretIn(const YamlNode& map, const std::string& key) {
    const YamlNode* written = Find(map, key);
    const YamlNode* file = Find(map, key + "_file");
    if (written != nullptr && file != nullptr) Fail(*file, "and " + key + " are both set");
    if (file != nullptr) return ContentOf(*file);
    return written != nullptr ? std::optional(TextOf(*written)) : std::nullopt;
  }

  void AddAuthorization(const YamlNode& map, Credentials& credentials) {
    const YamlNode* basic = Find(map, "basic_auth");
    const YamlNode* authorization = Find(map, "authorization");
    std::optional<std::string> token = SecretIn(map, "bearer_token");
    if (int{basic != nullptr} + int{authorization != nullptr} + int{token.has_value()} > 1)
      Fail(basic != nullptr ? *basic : *authorization,
           "is one of several: give only one of basic_auth, authorization and bearer_token");
    std::string type = "Bearer";
    if (authorization != nullptr) {
      RequireKeys(*authorization, {"type", "credentials", "credentials_file"});
      if (const YamlNode* given = Find(*authorization, "type")) type = TextOf(*given);
      token = SecretIn(*authorization, "credentials");
    }
    if (token)
      credentials.emplace_back("header", fmt::format("Authorization: {} {}", type, *token));
    if (basic == nullptr) return;
    RequireKeys(*basic, {"username", "username_file", "password", "password_file"});
    for (const char* key : {"username", "password"}) {
      if (const auto secret = SecretIn(*basic, key)) credentials.emplace_back(key, *secret);
    }
  }

  void AddTls(const YamlNode& tls, Credentials& credentials) {
    RequireKeys(tls, {"ca_file", "cert_file", "key_file", "insecure_skip_verify"});
    const YamlNode* key = Find(tls, "key_file");
    const bool has_key = key == nullptr || FileOf(*key);
    for (const YamlNode& child : tls.children) {
      if (child.key == "insecure_skip_verify") {
        const std::string value = LowerCase(TextOf(child));
        if (value != "true" && value != "false") Fail(child, "must be true or false");
        if (value == "true") credentials.emplace_back(child.key, "");
      } else if (const auto file = FileOf(child); file && (has_key || child.key == "ca_file")) {
        credentials.emplace_back(child.key, *file);
      }
    }
  }

  void AddHeaders(const YamlNode& headers, Credentials& credentials) {
    if (headers.kind != YamlNode::Kind::kMap)
      Fail(headers, "must hold a header's name on each line");
    for (const YamlNode& header : headers.children) {
      if (header.key.find_first_of(": \t\r\n") != std::string::npos)
        Fail(header, "is no header's name");
      RequireKeys(header, {"values", "secrets", "files"});
      for (const YamlNode& list : header.children) {
        if (list.kind != YamlNode::Kind::kSequence) Fail(list, "must be a list");
        for (const YamlNode& item : list.children) {
          const std::optional<std::string> value =
              list.key == "files" ? ContentOf(item) : TextOf(item);
          if (value) credentials.emplace_back("header", fmt::format("{}: {}", header.key, *value));
        }
      }
    }
  }

  Credentials CredentialsIn(const YamlNode& map, Keys more_keys) {
    more_keys.insert(more_keys.begin(), {"basic_auth", "authorization", "bearer_token",
                                         "bearer_token_file", "tls_config", "http_headers"});
    RequireKeys(map, more_keys);
    Credentials credentials;
    AddAuthorization(map, credentials);
    if (const YamlNode* tls = Find(map, "tls_config")) AddTls(*tls, credentials);
    if (const YamlNode* headers = Find(map, "http_headers")) AddHeaders(*headers, credentials);
    return credentials;
  }

  std::string path_;
  HttpConfig& config_;
};

}  // namespace

HttpConfig LoadHttpConfig(const std::string& path) {
  HttpConfig config;
  if (!path.empty()) HttpConfigReader(path, config).Read();
  return config;
}

}  // namespace gputally

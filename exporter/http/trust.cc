#include "http/trust.h"

#include <fmt/core.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <string_view>
#include <utility>

#include "base/file.h"
#include "base/text.h"
#include "base/usage_error.h"

namespace gputally {
namespace {

constexpr size_t kMaxTokenFileBytes = 8192;

constexpr const char* kProxyHeaders[] = {
    "Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP"};

std::string ReadToken(const std::string& path) {
  const auto refuse = [&](const std::string& why) {
    return UsageError(fmt::format("web.token_file is '{}', but {}", Printable(path), why));
  };
  const std::optional<std::string> text = ReadFile(path, kMaxTokenFileBytes);
  if (!text) throw refuse("it cannot be read: " + ErrorText(errno));
  const std::string_view token = Trim(WithoutByteOrderMark(*text));
  if (token.empty()) throw refuse("it is empty");
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }))
    throw refuse("it must hold one word of printable ASCII");
  return std::string(token);
}

bool IsLoopback(const in6_addr& address) {
  return IN6_IS_ADDR_LOOPBACK(&address) || ParseAddressRange("127.0.0.0/8").Contains(address);
}

}  // namespace

Trust::Trust(const std::vector<std::string>& ranges, std::string token_file)
    : token_file_(std::move(token_file)) {
  for (const std::string& range : ranges) ranges_.push_back(ParseAddressRange(range));
  if (!token_file_.empty()) ReadToken(token_file_);
}

bool Trust::ByAddress(const Exchange& exchange) const {
  // A link-local address comes with its zone.
  const std::string_view client = exchange.client();
  const std::optional<in6_addr> address = ParseIpAddress(client.substr(0, client.find('%')));
  if (!address) return false;
  const bool is_proxied = std::ranges::any_of(
      kProxyHeaders, [&](const char* name) { return !exchange.header(name).empty(); });
  if (is_proxied && IsLoopback(*address)) return false;
  return std::ranges::any_of(ranges_,
                             [&](const AddressRange& range) { return range.Contains(*address); });
}

bool Trust::ByToken(const Exchange& exchange) const {
  const std::vector<std::string_view> words = Split(exchange.header("Authorization"), " \t");
  if (token_file_.empty() || words.size() != 2 || LowerCase(words[0]) != "bearer") return false;
  const std::string token = ReadToken(token_file_);
  return words[1].size() == token.size() &&
         CRYPTO_memcmp(words[1].data(), token.data(), token.size()) == 0;
}

}  // namespace gputally

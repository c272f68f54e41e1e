#include "http/passwords.h"

// The SHA-256 calls that replace these start up all of OpenSSL, which passwords alone do not need.
#define OPENSSL_SUPPRESS_DEPRECATED

#include <crypt.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <strings.h>

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <random>

#include "base/text.h"

namespace gputally {
namespace {

constexpr size_t kMaxRemembered = 1024;
constexpr size_t kBcryptLength = 60;

std::string_view Cost(std::string_view hash) { return hash.substr(4, 2); }

std::string RandomSalt() {
  std::random_device random;
  std::string salt(16, '\0');
  for (char& byte : salt) byte = static_cast<char>(random());
  return salt;
}

auto Sha256(std::initializer_list<std::string_view> parts) {
  SHA256_CTX context;
  SHA256_Init(&context);
  for (const std::string_view part : parts) {
    const size_t size = part.size();
    SHA256_Update(&context, &size, sizeof(size));
    SHA256_Update(&context, part.data(), size);
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), &context);
  return digest;
}

// "user:password", or empty if the header is anything else.
std::string DecodeBasic(std::string_view authorization) {
  const auto words = Split(authorization, " ");
  if (words.size() != 2 || strcasecmp(std::string(words[0]).c_str(), "basic") != 0) return "";
  const std::string_view encoded = words[1];
  std::string decoded(encoded.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(decoded.data()),
                                   reinterpret_cast<const unsigned char*>(encoded.data()),
                                   static_cast<int>(encoded.size()));
  if (size < 3) return "";
  decoded.resize(size - int{encoded.ends_with('=')} - int{encoded.ends_with("==")});
  // libcrypt would end the password at a zero byte.
  return decoded.find('\0') == std::string::npos ? decoded : "";
}

bool Matches(const std::string& password, const std::string& hash) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* result = crypt_r(password.c_str(), hash.c_str(), scratch.get());
  return result != nullptr && std::string_view(result).size() == hash.size() &&
         CRYPTO_memcmp(result, hash.data(), hash.size()) == 0;
}

bool Verify(const PasswordHashes& users, const std::string& user, const std::string& password) {
  bool own = users.contains(user);
  for (const std::string& hash : HashesToTry(users, user)) {
    if (Matches(password, hash) && own) return true;
    own = false;
  }
  return false;
}

}  // namespace

bool IsBcryptHash(std::string_view text) {
  if (text.size() != kBcryptLength || text[6] != '$') return false;
  const int cost = ParseNumber<int>(Cost(text)).value_or(0);
  const auto in_alphabet = [](unsigned char c) { return isalnum(c) != 0 || c == '.' || c == '/'; };
  return (text.starts_with("$2a$") || text.starts_with("$2b$") || text.starts_with("$2y$")) &&
         cost >= 4 && cost <= 31 && std::ranges::all_of(text.substr(7), in_alphabet);
}

std::vector<std::string> HashesToTry(const PasswordHashes& users, const std::string& user) {
  std::vector<std::string> hashes;
  if (const auto own = users.find(user); own != users.end()) hashes.push_back(own->second);
  for (const auto& [name, hash] : users) {
    if (std::ranges::find(hashes, Cost(hash), Cost) == hashes.end()) hashes.push_back(hash);
  }
  return hashes;
}

PasswordChecker::PasswordChecker() : salt_(RandomSalt()) {}

PasswordChecker::Verdict PasswordChecker::Check(const PasswordHashes& users,
                                                std::string_view authorization,
                                                const std::string& client) {
  const std::string credentials = DecodeBasic(authorization);
  const size_t colon = credentials.find(':');
  if (colon == std::string::npos) return Verdict::kWrong;
  const std::string user = credentials.substr(0, colon);
  const auto entry = users.find(user);

  // The key holds the hash, so that a verdict is forgotten when the password changes. It holds the
  // client too; else a stranger could fill the queue and test guesses against the cache for free.
  const Digest attempt = Sha256(
      {salt_, client, credentials, entry == users.end() ? std::string_view() : entry->second});
  std::optional<Verdict> verdict = Recall(attempt);
  if (verdict) return *verdict;

  queue_.Run(client, [&] {
    verdict = Recall(attempt);
    if (verdict) return;
    verdict =
        Verify(users, user, credentials.substr(colon + 1)) ? Verdict::kRight : Verdict::kWrong;
    Remember(attempt, *verdict);
  });
  return verdict.value_or(Verdict::kBusy);
}

std::optional<PasswordChecker::Verdict> PasswordChecker::Recall(const Digest& attempt) const {
  const std::scoped_lock lock(mutex_);
  if (right_.contains(attempt)) return Verdict::kRight;
  if (wrong_.contains(attempt)) return Verdict::kWrong;
  return std::nullopt;
}

void PasswordChecker::Remember(const Digest& attempt, Verdict verdict) {
  const std::scoped_lock lock(mutex_);
  std::set<Digest>& attempts = verdict == Verdict::kRight ? right_ : wrong_;
  if (attempts.size() == kMaxRemembered) attempts.erase(attempts.begin());
  attempts.insert(attempt);
}

}  // namespace gputally

#include "http/response.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <utility>

#include "base/gzip.h"

namespace gputally {
namespace {

// A smaller body fits in one packet as it is.
constexpr size_t kMinGzipBytes = 1024;

// As a content security policy names an inline style or script.
std::string SourceFor(std::string_view text) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest);
  unsigned char base64[2 * SHA256_DIGEST_LENGTH];
  EVP_EncodeBlock(base64, digest, sizeof digest);
  return fmt::format("'sha256-{}'", reinterpret_cast<const char*>(base64));
}

}  // namespace

std::shared_ptr<const Document> MakeDocument(std::string content_type, std::string body,
                                             std::string headers) {
  std::string gzip = body.size() < kMinGzipBytes ? std::string() : Gzip(body);
  return std::make_shared<const Document>(
      Document{std::move(content_type), std::move(body), std::move(gzip), std::move(headers)});
}

std::shared_ptr<const Document> MakePage(std::string body, std::string_view style,
                                         std::string_view script) {
  return MakeDocument(
      "text/html; charset=utf-8", std::move(body),
      fmt::format("Content-Security-Policy: default-src 'none'; style-src {}; script-src {}; "
                  "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'self'\r\n",
                  SourceFor(style), SourceFor(script)));
}

Response TextResponse(int status, const std::string& line) {
  return {status,
          MakeDocument("text/plain; charset=utf-8", line.ends_with('\n') ? line : line + "\n")};
}

}  // namespace gputally

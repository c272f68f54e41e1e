#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/usage_error.h"
#include "http/capabilities.h"
#include "http/rate_limiter.h"
#include "raw_client.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

HttpOptions Options(const std::string& path) {
  return {.listen_address = "127.0.0.1:0", .web_config_file = path};
}

TEST(WebConfig, EmptySectionsMeanPlainHttp) {
  const TempDir files;
  for (const char* text : {"", "# nothing\n", "tls_server_config:\nbasic_auth_users: {}\n"}) {
    const HttpServer server(Options(files.Write("web.yml", text)), EchoPath);
    EXPECT_EQ(Ask(server, Get("/")).status, 200) << text;
  }
}

TEST(WebConfig, AddsTheGivenHeaders) {
  const TempDir files;
  const HttpServer server(Options(files.Write("web.yml", R"(
http_server_config:
  http2: false
  headers:
    Strict-Transport-Security: max-age=600
    X-Frame-Options: deny
    X-XSS-Protection: ""
)")),
                          EchoPath);
  RawReply reply = Ask(server, Get("/"));
  EXPECT_EQ(reply.headers["Strict-Transport-Security"], "max-age=600");
  EXPECT_EQ(reply.headers["X-Frame-Options"], "deny");
  EXPECT_FALSE(reply.headers.contains("X-XSS-Protection"));
}

TEST(WebConfig, ARateLimitAdmitsItsBurstAndThenOneAnInterval) {
  const TempDir files;
  const HttpServer server(
      {.listen_address = "127.0.0.1:0",
       .web_config_file = files.Write("web.yml", "rate_limit: {interval: 1h, burst: 2}")},
      EchoPath);
  for (const int status : {200, 200, 429}) EXPECT_EQ(Ask(server, Get("/")).status, status);

  RateLimiter limiter;
  int admitted = 0;
  for (int tenth = 0; tenth <= 105; ++tenth) {
    const RateLimiter::Clock::time_point now(std::chrono::hours(1) +
                                             std::chrono::milliseconds(100 * tenth));
    admitted += limiter.Admit({std::chrono::seconds(1), 3}, now) ? 1 : 0;
  }
  EXPECT_EQ(admitted, 3 + 10);
}

TEST(WebConfig, RefusesByNameWhatItWouldNotHonour) {
  const TempDir files;
  const std::pair<const char*, const char*> cases[] = {
      {"rate_limit: {interval: 1s}", "web.yml:1: rate_limit needs a burst"},
      {"rate_limit: {interval: soon}", "web.yml:1: interval must be a time"},
      {"basic_auth_user:", "web.yml:1: basic_auth_user is not a key"},
      {"tls_server_config: yes", "web.yml:1: tls_server_config must hold lines"},
      {"http_server_config: {http2: true}", "http2 is 'true', but gputally implements only false"},
      {"http_server_config: {headers: {Server: x}}", "Server is not a key"},
      {R"(http_server_config: {headers: {X-XSS-Protection: "0\r\nA: b"}})", "must be one line"},
      {"basic_auth_users: [alice]", "basic_auth_users must hold lines"},
      {"basic_auth_users: {'a:b': x}", "a:b is a user name with a colon"},
      {"basic_auth_users:\n  alice:\n", "web.yml:2: alice needs a bcrypt hash"},
      {"- a list", "must hold lines"},
  };
  for (const auto& [text, message] : cases) {
    const HttpOptions options = Options(files.Write("web.yml", text));
    EXPECT_THAT([&] { CheckHttpOptions(options); }, ThrowsMessage<UsageError>(HasSubstr(message)));
  }
}

TEST(WebConfig, AMissingFileIsNamed) {
  const TempDir files;
  EXPECT_THAT([&] { HttpServer(Options(files / "absent.yml"), EchoPath); },
              ThrowsMessage<UsageError>(HasSubstr("absent.yml: No such file or directory")));
}

TEST(WebConfig, TlsNeedsACertificateAndACivetWebBuiltForIt) {
  const TempDir files;
  const HttpOptions options =
      Options(files.Write("web.yml", "tls_server_config: {min_version: TLS13}"));
  EXPECT_THAT([&] { CheckHttpOptions(options); },
              ThrowsMessage<UsageError>(HasSubstr(
                  kHasTlsAndIpv6 ? "needs both cert_file and key_file" : "without TLS and IPv6")));
}

}  // namespace
}  // namespace gputally

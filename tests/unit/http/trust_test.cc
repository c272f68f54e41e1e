#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "base/address.h"
#include "base/usage_error.h"
#include "credentials.h"
#include "http/server.h"
#include "raw_client.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string Seen(const HttpServer& server, std::string_view headers = "", const Route& route = {}) {
  return Ask(server, Get("/", headers), route).body;
}

TEST(Trust, GoesByThePeersAddressButNotThroughALocalProxy) {
  const HttpServer server({.listen_address = "127.0.0.1:0", .trusted = {"127.0.0.0/31"}},
                          EchoTrust);
  EXPECT_EQ(Seen(server), "trusted");
  EXPECT_EQ(Seen(server, "", {.from = "127.0.0.2"}), "stranger");
  EXPECT_EQ(Seen(server, "X-Forwarded-For: 127.0.0.1\r\n", {.from = "127.0.0.2"}), "stranger");
  for (const char* header : {"X-Forwarded-For: 127.0.0.1\r\n", "forwarded: for=10.0.0.7\r\n",
                             "Via: 1.1 proxy\r\n", "X-Real-IP: 10.0.0.7\r\n"}) {
    EXPECT_EQ(Seen(server, header), "stranger") << header;
  }
}

TEST(Trust, AnIpv6RangeHasNoIpv4Client) {
  const auto has = [](const char* range, const char* address) {
    return ParseAddressRange(range).Contains(ParseIpAddress(address).value());
  };
  EXPECT_TRUE(has("10.20.0.0/14", "10.23.255.1"));
  EXPECT_TRUE(has("10.20.0.0/14", "::ffff:10.20.0.1"));
  EXPECT_FALSE(has("10.20.0.0/14", "10.24.0.1"));
  EXPECT_TRUE(has("fd00::/8", "fd12::1"));
  EXPECT_FALSE(has("::/0", "10.0.0.1"));
  EXPECT_FALSE(has("0.0.0.0/0", "::1"));
}

TEST(Trust, ATokenUnlocksNamesClosesNoRouteAndCanBeChanged) {
  const TempDir files;
  const std::string path = files.Write("token", "\xEF\xBB\xBFsecret \r\n");
  const HttpServer server({.listen_address = "127.0.0.1:0", .token_file = path}, EchoTrust);
  EXPECT_EQ(Seen(server, "Authorization: Bearer secret\r\n"), "trusted");
  EXPECT_EQ(Seen(server, "Authorization: bearer  secret\r\nVia: proxy\r\n"), "trusted");
  for (const char* header :
       {"", "Authorization: Bearer\r\n", "Authorization: Bearer secre\r\n",
        "Authorization: Bearer secrets\r\n", "Authorization: Basic secret\r\n"}) {
    EXPECT_EQ(Seen(server, header), "stranger") << header;
  }
  files.Write("token", "other");
  EXPECT_EQ(Seen(server, "Authorization: Bearer secret\r\n"), "stranger");
  EXPECT_EQ(Seen(server, "Authorization: Bearer other\r\n"), "trusted");
  std::filesystem::remove(path);
  EXPECT_EQ(Seen(server, "Authorization: Bearer other\r\n"), "stranger");
}

TEST(Trust, AFileWithNoTokenIsRefused) {
  const TempDir files;
  for (const auto& [file, why] : {std::pair(files / "absent", "cannot be read"),
                                  {files.Write("empty", " \n"), "it is empty"},
                                  {files.Write("two", "a\nb\n"), "one word"}}) {
    const HttpOptions options{.listen_address = ":1", .token_file = file};
    EXPECT_THAT([&] { CheckHttpOptions(options); }, ThrowsMessage<UsageError>(HasSubstr(why)));
  }
}

TEST(Trust, AClientWithAPasswordHasIt) {
  const TempDir files;
  const std::string config = "basic_auth_users:\n  alice: " + BcryptHash("secret", 4) + "\n";
  const HttpServer server(
      {.listen_address = "127.0.0.1:0", .web_config_file = files.Write("web.yml", config)},
      EchoTrust);
  EXPECT_EQ(Seen(server, BasicAuthorization("alice", "secret")), "trusted");
}

}  // namespace
}  // namespace gputally

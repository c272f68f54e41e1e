#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/usage_error.h"
#include "private_network.h"
#include "raw_client.h"
#include "support/require.h"

namespace gputally {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

// Those of a few loopback addresses that get an answer.
std::vector<std::string> Admitted(const std::string& address,
                                  const std::vector<std::string>& allow) {
  const HttpServer server({.listen_address = address, .allow = allow}, EchoPath);
  std::vector<std::string> admitted;
  for (const char* from : {"127.0.0.1", "127.0.0.2", "127.0.1.1"}) {
    if (Ask(server, Get("/"), {.from = from}).status != 0) admitted.emplace_back(from);
  }
  if (server.url().starts_with("http://[") && Ask(server, Get("/"), {.to = "::1"}).status != 0) {
    admitted.emplace_back("::1");
  }
  return admitted;
}

TEST(Allow, AdmitsOnlyTheListedIpv4Ranges) {
  const std::string address = "127.0.0.1:0";
  EXPECT_EQ(Admitted(address, {}).size(), 3);
  EXPECT_EQ(Admitted(address, {"0.0.0.0/0"}).size(), 3);
  EXPECT_THAT(Admitted(address, {"127.0.0.2"}), ElementsAre("127.0.0.2"));
  EXPECT_THAT(Admitted(address, {"127.0.0.99/24"}), ElementsAre("127.0.0.1", "127.0.0.2"));
  EXPECT_THAT(Admitted(address, {"127.0.0.0/31", "::ffff:127.0.1.0/120"}),
              ElementsAre("127.0.0.1", "127.0.1.1"));
  EXPECT_THAT(Admitted(address, {"10.0.0.0/8"}), IsEmpty());
}

TEST(Allow, KeepsTheFamiliesApartOnADualStackListener) {
  REQUIRE_OR_SKIP(HasIpv6Loopback(), "no IPv6 in this build or on this host");
  const bool ran = InPrivateNetwork([] {
    EXPECT_THAT(Admitted(":0", {"127.0.0.2"}), ElementsAre("127.0.0.2"));
    EXPECT_THAT(Admitted(":0", {"::ffff:7f00:100/120"}), ElementsAre("127.0.1.1"));
    EXPECT_THAT(Admitted(":0", {"0.0.0.0/0"}), ElementsAre("127.0.0.1", "127.0.0.2", "127.0.1.1"));
    EXPECT_THAT(Admitted(":0", {"::/0"}), ElementsAre("::1"));
    EXPECT_THAT(Admitted(":0", {"127.0.0.1", "::/0"}), ElementsAre("127.0.0.1", "::1"));
    EXPECT_THAT(Admitted(":0", {"::1"}), ElementsAre("::1"));
    EXPECT_THAT(Admitted(":0", {"::2/127", "fd00::/8"}), IsEmpty());
  });
  REQUIRE_OR_SKIP(ran, "may not make a network namespace");
}

TEST(Allow, StrangersCannotFloodTheLog) {
  ::testing::internal::CaptureStderr();
  {
    const HttpServer server({.listen_address = "127.0.0.1:0", .allow = {"127.0.0.2"}}, EchoPath);
    for (int i = 0; i < 100; ++i) EXPECT_EQ(Ask(server, Get("/")).status, 0);
  }
  const std::string lines = ::testing::internal::GetCapturedStderr();
  EXPECT_THAT(lines, HasSubstr("127.0.0.1 is not allowed to connect"));
  EXPECT_EQ(std::ranges::count(lines, '\n'), kClientLinesPerMinute);
}

TEST(Allow, RefusesWhatIsNotARange) {
  for (const std::string range : {"", "10", "10.0.0", "10.0.0.256", "10.0.0.0/", "10.0.0.0/33",
                                  "10.0.0.0/-1", "::/129", "[::1]", "host", "1.1.1.1,+0.0.0.0/0"}) {
    EXPECT_THAT([&] { CheckHttpOptions({.listen_address = ":1", .allow = {range}}); },
                ThrowsMessage<UsageError>(StartsWith("web.allow has '" + range + "'")));
  }
}

}  // namespace
}  // namespace gputally

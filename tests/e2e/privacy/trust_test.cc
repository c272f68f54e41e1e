// Who is trusted under each setting, and what a label that is left out hides.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "support.h"
#include "support/http_client.h"

namespace gputally::privacy_test {
namespace {

using testing::Gt;
using testing::HasSubstr;
using testing::Not;

TEST(Trusting, EachSettingDecidesWhetherTheLoopbackAddressSeesNames) {
  const FakeNode node;
  for (const auto& [config, withheld] : std::vector<std::pair<std::string, int>>{
           {"", 0},
           {"web: {trusted: []}", 1},
           {"web: {trusted: [10.0.0.0/8], allow: [127.0.0.0/8]}", 0},
           {"owners: {visibility: own}", 1},
           {"owners: {visibility: own}\nweb: {allow: [127.0.0.1]}", 1},
           {"owners: {visibility: own}\nweb: {trusted: [127.0.0.1, '::1']}", 0}}) {
    EXPECT_EQ(Daemon(node, {.config = config}).Value(kWithheld), withheld) << config;
  }
}

TEST(Trusting, TheShippedFileTrustsNobodyOnceItsVisibilityIsOwn) {
  const FakeNode node;
  const Daemon daemon(node,
                      {.settings = {{"owners.visibility", "own"}},
                       .config = ReadFile(GPUTALLY_SOURCE_DIR "/config/gputally.yaml").value()});
  EXPECT_EQ(daemon.Value(kWithheld), 1);
}

TEST(Trusting, TheLogNamesTheFirstStrangerAndNoProbe) {
  const FakeNode node;
  const Daemon daemon(node, {.config = "web: {trusted: []}"});
  EXPECT_EQ(HttpGet(daemon.port(), "/-/check").status, 200);
  EXPECT_EQ(daemon.LogLines("withheld"), 0);
  for (const char* path : {"/metrics", "/", "/metrics"}) HttpGet(daemon.port(), path);
  EXPECT_TRUE(daemon.EventuallyLogs("names are withheld from 127.0.0.1, which is not trusted"));
  EXPECT_EQ(daemon.LogLines("web.trusted"), 1);
}

TEST(Trusting, AStoreThatOthersCouldReadIsClosedToThem) {
  Site site;
  Daemon(site.node, site.options).Stop();
  const std::string database = site.node.state_directory() + "/gputally.db";
  std::filesystem::copy_file(database, database + ".replaced-1");
  for (const char* suffix : {"", ".replaced-1"})
    ASSERT_EQ(chmod((database + suffix).c_str(), 0644), 0);
  site.Configure({{"owners.visibility", "own"}});
  const Daemon daemon(site.node, site.options);
  ASSERT_TRUE(daemon.Eventually("gputally_source_up", {{"source", "state"}}, testing::Eq(1)));
  for (const char* suffix : {"", "-wal", ".replaced-1"}) {
    struct stat status{};
    ASSERT_EQ(stat((database + suffix).c_str(), &status), 0) << suffix;
    EXPECT_EQ(status.st_mode & 0077U, 0U) << suffix;
  }
}

TEST(Labels, OneThatIsLeftOutIsShownNowhereThoughTheStoreHasIt) {
  Site site;
  site.node.files().Write("jobs/0", "501 user=zquser account=physics\n");
  {
    const Daemon daemon(site.node, site.options);
    ASSERT_TRUE(daemon.Eventually(kUsageHeld, {{"user", "zquser"}}, Gt(0)));
    site.node.LogXid(site.node.gpu(0), 48);
    ASSERT_TRUE(daemon.EventuallyLogs("on it: zquser"));
  }
  site.Configure({{"owners.labels", "account,slurm_job"}});
  const auto expect_hidden = [&] {
    for (const std::vector<std::string>& args :
         {std::vector<std::string>{"report", "--by", "user,account"}, {"job", "501"}, {"events"}}) {
      const Outcome outcome = site.Run(args);
      EXPECT_THAT(outcome.out, HasSubstr("physics")) << outcome;
      EXPECT_THAT(outcome.out, Not(HasSubstr("zquser")));
    }
  };
  expect_hidden();
  const Daemon daemon(site.node, site.options);
  expect_hidden();
  EXPECT_THAT(site.Run({"status"}).out,
              testing::AllOf(HasSubstr("On it then"), Not(HasSubstr("zquser"))));
  for (const char* path : {"/metrics", "/", "/usage-week-by-user.csv"})
    EXPECT_THAT(HttpGet(daemon.port(), path).body, Not(HasSubstr("zquser"))) << path;
}

}  // namespace
}  // namespace gputally::privacy_test

#include "http/passwords.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>

#include "base/usage_error.h"
#include "credentials.h"
#include "raw_client.h"
#include "support/eventually.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;
using Verdict = PasswordChecker::Verdict;

std::string Users(const std::string& password, int cost = 4) {
  return "basic_auth_users:\n  alice: " + BcryptHash(password, cost) + "\n";
}

class Passwords : public ::testing::Test {
 protected:
  HttpOptions Options(const std::string& config) const {
    return {.listen_address = "127.0.0.1:0", .web_config_file = files_.Write("web.yml", config)};
  }

  static int Status(const HttpServer& server, const std::string& user, const std::string& password,
                    const Route& route = {}) {
    return Ask(server, Get("/metrics", BasicAuthorization(user, password)), route).status;
  }

  TempDir files_;
};

TEST_F(Passwords, OnlyAUsersOwnPasswordOpensAnyPath) {
  const HttpServer server(Options(Users("secret") + "  bob: " + BcryptHash("a:é b", 5) +
                                  "\n  eve: " + BcryptHash("1234") + "\n"),
                          EchoPath);
  for (int time = 0; time < 2; ++time) {
    EXPECT_EQ(Status(server, "alice", "secret"), 200);
    EXPECT_EQ(Status(server, "bob", "a:é b"), 200);
    EXPECT_EQ(Status(server, "eve", "1234"), 200);
    EXPECT_EQ(Status(server, "alice", ""), 401);
    EXPECT_EQ(Status(server, "alice", std::string("secret\0x", 8)), 401);
    EXPECT_EQ(Status(server, "alice", std::string(2000, 'x')), 401);
    EXPECT_EQ(Status(server, "bob", "secret"), 401);
    EXPECT_EQ(Status(server, "nobody", "secret"), 401);
  }
  RawReply anonymous = Ask(server, Get("/-/healthy"));
  EXPECT_EQ(anonymous.status, 401);
  EXPECT_THAT(anonymous.headers["WWW-Authenticate"], StartsWith("Basic "));
}

TEST_F(Passwords, AMalformedHeaderIsAWrongPassword) {
  const HttpServer server(Options(Users("secret")), EchoPath);
  for (const std::string value : {"Basic", "Basic =", "Basic ====", "Basic !!!!", "Basic YWxpY2U=",
                                  "Basic YWxpY2U6c2VjcmV", "Bearer YWxpY2U6c2VjcmV0"}) {
    EXPECT_EQ(Ask(server, Get("/", "Authorization: " + value + "\r\n")).status, 401) << value;
  }
  EXPECT_EQ(Ask(server, Get("/", "authorization: basic YWxpY2U6c2VjcmV0\r\n")).status, 200);
}

TEST_F(Passwords, AnUnknownUserGetsTheSameAnswerAsAWrongPassword) {
  const HttpServer server(Options(Users("secret")), EchoPath);
  const RawReply known = Ask(server, Get("/", BasicAuthorization("alice", "guess")));
  const RawReply unknown = Ask(server, Get("/", BasicAuthorization("mallory", "guess")));
  EXPECT_EQ(known.headers, unknown.headers);
  EXPECT_EQ(known.body, unknown.body);
}

TEST(HashesToTry, EveryRefusalDoesTheSameWork) {
  const std::string a = BcryptHash("a", 4);
  const std::string b = BcryptHash("b", 5);
  const std::string c = BcryptHash("c", 4);
  const PasswordHashes users = {{"a", a}, {"b", b}, {"c", c}};
  EXPECT_THAT(HashesToTry(users, "b"), ElementsAre(b, a));
  EXPECT_THAT(HashesToTry(users, "c"), ElementsAre(c, b));
  EXPECT_THAT(HashesToTry(users, "unknown"), ElementsAre(a, b));
}

TEST_F(Passwords, AFloodOfWrongOnesStarvesNoScraper) {
  const HttpServer server(Options(Users("secret", 8)), EchoPath);
  ASSERT_EQ(Status(server, "alice", "secret"), 200);

  std::atomic<int> guesses = 0;
  std::atomic<bool> queue_was_full = false;
  std::vector<std::jthread> flood;
  flood.reserve(40);
  for (int i = 0; i < 40; ++i) {
    flood.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const int status = Status(server, "alice", std::to_string(++guesses));
        EXPECT_THAT(status, ::testing::AnyOf(401, 429));
        if (status == 429) queue_was_full = true;
      }
    });
  }
  EXPECT_TRUE(Eventually([&] { return queue_was_full.load(); }));
  for (int i = 0; i < 20; ++i) EXPECT_EQ(Status(server, "alice", "secret"), 200);
  EXPECT_EQ(Status(server, "alice", "secret", {.from = "127.0.0.2"}), 200);
  for (std::jthread& thread : flood) thread.request_stop();
}

TEST(PasswordChecker, RemembersAVerdictOnlyForTheClientThatEarnedIt) {
  const PasswordHashes users = {{"alice", BcryptHash("secret")}};
  const std::string right = "Basic YWxpY2U6c2VjcmV0";
  PasswordChecker checker;
  ASSERT_EQ(checker.Check(users, right, "scraper"), Verdict::kRight);
  checker.Close();
  EXPECT_EQ(checker.Check(users, right, "scraper"), Verdict::kRight);
  EXPECT_EQ(checker.Check(users, right, "stranger"), Verdict::kBusy);
}

TEST(PasswordCheckQueue, ANewcomerPassesAClientThatFillsTheQueue) {
  PasswordCheckQueue queue;
  std::latch release(1);
  std::vector<std::string> order;
  std::vector<std::jthread> threads;
  const auto enter = [&](const std::string& client) {
    threads.emplace_back([&, client] {
      queue.Run(client, [&] {
        release.wait();
        order.push_back(client);
      });
    });
  };
  for (size_t i = 0; i < PasswordCheckQueue::kSharedPlaces; ++i) enter("flood");
  EXPECT_TRUE(Eventually([&] { return queue.occupied() == threads.size(); }));
  EXPECT_FALSE(queue.Run("flood", [] {}));
  enter("newcomer");
  EXPECT_TRUE(Eventually([&] { return queue.occupied() == threads.size(); }));

  release.count_down();
  threads.clear();
  EXPECT_EQ(order.at(1), "newcomer");
}

TEST_F(Passwords, AChangeTakesEffectAtOnceAndABrokenFileOpensNothing) {
  const HttpServer server(Options(Users("old")), EchoPath);
  EXPECT_EQ(Status(server, "alice", "old"), 200);
  EXPECT_EQ(Status(server, "alice", "new"), 401);

  for (const std::string& config : {Users("new"), std::string(), std::string("basic_auth_us")}) {
    files_.Write("web.yml", config);
    EXPECT_EQ(Status(server, "alice", "old"), 401);
    EXPECT_EQ(Status(server, "alice", "new"), 200);
  }
}

TEST_F(Passwords, RefusesEveryHashButBcryptWithoutShowingIt) {
  const std::string good = BcryptHash("x");
  for (const std::string& hash :
       {std::string("hunter2"), std::string("abJnggxhB/yWI"), "$1$" + good.substr(3),
        "$2x$" + good.substr(4), "$2y$03" + good.substr(6), good.substr(0, 59) + "!", good + "x"}) {
    EXPECT_THAT([&] { CheckHttpOptions(Options("basic_auth_users:\n  alice: " + hash)); },
                ThrowsMessage<UsageError>(AllOf(HasSubstr("web.yml:2: alice needs a bcrypt hash"),
                                                Not(HasSubstr(hash)))));
  }
}

}  // namespace
}  // namespace gputally

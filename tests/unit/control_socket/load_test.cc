#include <gmock/gmock.h>
#include <sys/socket.h>

#include <deque>

#include "base/file.h"
#include "control/server.h"
#include "support/eventually.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::StartsWith;

constexpr size_t kLongReply = 4U << 20U;

// Each `slow` request takes 10 ms by the loop's clock.
class SocketLoad : public testing::Test {
 protected:
  std::optional<std::string> Handle(const Caller& caller, std::string_view line) {
    requests_.emplace_back(line);
    if (line == "slow") spent_ += 10ms;
    if (line == "long") return std::string(kLongReply, 'x');
    if (line != "early") return "ok";
    server_.Reply(caller.connection, "ok early");
    return std::nullopt;
  }

  int Send(std::string_view requests) {
    const int client = clients_.emplace_back(Connect(server_.path())).get();
    EXPECT_TRUE(WriteAll(client, requests));
    return client;
  }

  void RunUntil(const std::function<bool()>& done) {
    const Time deadline = Clock::now() + kPatience;
    while (!done() && Clock::now() < deadline) loop_.RunUntil(done, loop_.now() + 1ms);
  }

  // Until the end of a line, or of the connection.
  std::string Read(int client) {
    std::string text;
    bool closed = false;
    RunUntil([&] {
      char buffer[65536];
      ssize_t length = 0;
      while ((length = recv(client, buffer, sizeof buffer, MSG_DONTWAIT)) > 0)
        text.append(buffer, length);
      closed |= length == 0;
      return closed || text.ends_with('\n');
    });
    return text;
  }

  TempDir files_;
  Duration spent_{0};
  EventLoop loop_{[this] { return Moment{Clock::now() + spent_, WallTime()}; }};
  std::vector<std::string> requests_;
  ControlServer server_{
      loop_, files_ / "socket",
      [this](const Caller& caller, std::string_view line) { return Handle(caller, line); },
      [](uint64_t) {}};
  std::deque<UniqueFd> clients_;
};

TEST_F(SocketLoad, CheckGoesAheadOfAllOtherRequests) {
  for (int i = 0; i < 100; ++i) Send("slow\nslow\nslow\n");
  RunUntil([&] { return requests_.size() >= 100; });
  const size_t before = requests_.size();
  EXPECT_EQ(Read(Send("check\n")), "ok\n");
  EXPECT_LE(requests_.size(), before + 3);
  RunUntil([&] { return requests_.size() == 301; });
  EXPECT_EQ(requests_.size(), 301);
}

TEST_F(SocketLoad, CheckIsLetInWhenEveryPlaceIsTaken) {
  const size_t places = CurrentControlLimits().connections_of_a_user;
  for (size_t i = 0; i < places; ++i) ASSERT_EQ(Read(Send("next\n")), "ok\n");
  // More clients come, and say nothing.
  std::vector<int> silent(20);
  for (int& client : silent) client = Send("");
  EXPECT_EQ(Read(Send("check 0\n")), "ok\n");
  EXPECT_THAT(Read(Send("next\n")), StartsWith("error too many connections"));
  for (const int client : silent) EXPECT_THAT(Read(client), StartsWith("error too many"));
}

TEST_F(SocketLoad, ClientsThatDoNotReadAreDroppedBeforeMemoryFills) {
  std::vector<int> deaf(20);
  for (int& client : deaf) client = Send("long\n");
  EXPECT_EQ(Read(Send("long\n")).size(), kLongReply + 1);
  // A reply that is cut off has no newline, so no client takes it for whole.
  const auto whole = std::ranges::count_if(deaf, [&](int fd) { return Read(fd).ends_with('\n'); });
  EXPECT_THAT(whole, testing::AllOf(testing::Gt(0), testing::Le(8)));
}

TEST_F(SocketLoad, AHandlerMayReplyBeforeItReturns) {
  const int client = Send("early\n");
  EXPECT_EQ(Read(client), "ok early\n");
  ASSERT_TRUE(WriteAll(client, "next\n"));
  EXPECT_EQ(Read(client), "ok\n");
}

}  // namespace
}  // namespace gputally

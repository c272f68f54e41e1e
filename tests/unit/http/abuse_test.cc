#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>

#include <algorithm>
#include <atomic>
#include <deque>

#include "base/file.h"
#include "raw_client.h"
#include "support/eventually.h"

namespace gputally {
namespace {

constexpr int kWorkers = 32;
// More than the kernel buffers for one connection.
constexpr size_t kHugeBytes = 32U << 20U;

class Abuse : public ::testing::Test {
 protected:
  // Sends `drop` ten times a second. True once the server has hung up.
  static bool DripUntilCutOff(const RawClient& client, std::string_view drop) {
    for (int i = 0; i < 600; ++i) {
      if (!client.Send(drop) || client.Wait(0, 100)) return true;
    }
    return false;
  }

  static size_t Descriptors() { return ListDirectory("/proc/self/fd").value().size(); }

  std::deque<RawClient> Connect(int count, std::string_view bytes) const {
    std::deque<RawClient> clients;
    for (int i = 0; i < count; ++i) clients.emplace_back(*server_).Send(bytes);
    return clients;
  }

  std::atomic<int> huge_requests_ = 0;
  const Response huge_{
      200, std::make_shared<Document>(Document{"text/plain", std::string(kHugeBytes, 'x')})};
  std::unique_ptr<HttpServer> server_ = std::make_unique<HttpServer>(
      HttpOptions{.listen_address = "127.0.0.1:0"}, [this](const HttpRequest& request) {
        if (request.path != "/huge") return EchoPath(request);
        ++huge_requests_;
        return huge_;
      });
};

TEST_F(Abuse, SilentConnectionsNeverReachAWorker) {
  const size_t before = Descriptors();
  const auto silent = Connect(500, "");
  EXPECT_EQ(Ask(*server_, Get("/metrics")).status, 200);

  // Had the scrape waited its turn behind them, they would have been accepted and timed out.
  EXPECT_TRUE(std::ranges::none_of(silent, [](auto& client) { return client.Wait(POLLIN, 0); }));
  EXPECT_LE(Descriptors(), before + silent.size() + 1);
  silent.front().Send(Get("/late"));
  EXPECT_EQ(silent.front().Read().body, "/late");
}

TEST_F(Abuse, SlowHeadersAreCutOff) {
  const RawClient client(*server_);
  client.Send("GET /metrics HTTP/1.1\r\nX-Slow: ");
  EXPECT_TRUE(DripUntilCutOff(client, "x"));
}

TEST_F(Abuse, UnfinishedRequestsOnEveryWorkerOnlyDelayAScrape) {
  const auto slow = Connect(kWorkers + 8, "GET /metr");
  EXPECT_EQ(Ask(*server_, Get("/metrics")).status, 200);
}

TEST_F(Abuse, ADrippedBodyIsRefusedWithoutBeingRead) {
  for (const char* header : {"Content-Length: 1000000\r\n", "Transfer-Encoding: chunked\r\n"}) {
    const RawClient client(*server_);
    client.Send(Get("/metrics", header));
    EXPECT_EQ(client.Read().status, 413) << header;
    EXPECT_TRUE(DripUntilCutOff(client, "1\r\nx\r\n")) << header;
  }
}

TEST_F(Abuse, StalledReadersAreCutOffAndFreeTheirWorkers) {
  const size_t before = Descriptors();
  const auto stalled = Connect(kWorkers, Get("/huge"));
  ASSERT_TRUE(Eventually([&] { return huge_requests_ == kWorkers; }));

  EXPECT_EQ(Ask(*server_, Get("/metrics")).status, 200);
  EXPECT_TRUE(Eventually([&] { return Descriptors() == before + stalled.size(); }));
  EXPECT_LT(stalled.front().Read().body.size(), kHugeBytes);
}

TEST_F(Abuse, OversizedAndBrokenRequestsAreRefused) {
  const std::string filler(20'000, 'x');
  for (const std::string& request :
       {Get("/" + filler), Get("/", "X-Big: " + filler + "\r\n"), Get("no-slash"),
        Get("/", "Content-Length: -1\r\n"), std::string("\x16\x03\x01\0\0\r\n\r\n", 9),
        std::string("GET /\r\n\r\n")}) {
    EXPECT_THAT(Ask(*server_, request).status, ::testing::AnyOf(400, 411, 413))
        << request.substr(0, 30);
  }
  EXPECT_EQ(Ask(*server_, Get("/", "X-Big: " + filler.substr(0, 15'000) + "\r\n")).status, 200);
}

TEST_F(Abuse, StoppingEndsEveryConnection) {
  const auto readers = Connect(4, Get("/huge"));
  ASSERT_TRUE(Eventually([&] { return huge_requests_ == 4; }));
  const auto writers = Connect(kWorkers + 30, "GET /metr");
  server_.reset();

  for (const RawClient& client : writers) EXPECT_NE(client.Read().status, 200);
  for (const RawClient& client : readers) EXPECT_LT(client.Read().body.size(), kHugeBytes);
}

}  // namespace
}  // namespace gputally

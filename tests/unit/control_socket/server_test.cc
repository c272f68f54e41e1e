#include "control/server.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include "base/file.h"
#include "support/eventually.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

TEST(ControlLimits, NeverEatIntoWhatIsSetAside) {
  for (size_t descriptors = 16; descriptors < 8192; ++descriptors) {
    const ControlLimits limits = ControlLimitsFor(descriptors);
    const size_t taken = 2 * (limits.connections + limits.spare_connections) + limits.leases;
    ASSERT_LE(taken + std::min<size_t>(256, descriptors / 2), descriptors);
    ASSERT_GT(limits.connections_of_a_user, 0);
    ASSERT_LT(limits.connections_of_a_user, limits.connections);
  }
}

TEST(ControlLimits, AreFullFromAmpleDescriptorsOn) {
  const ControlLimits full{2048, 256, 16, 2048, 256};
  EXPECT_NE(ControlLimitsFor(kAmpleDescriptors - 1), full);
  EXPECT_EQ(ControlLimitsFor(kAmpleDescriptors), full);
  EXPECT_EQ(ControlLimitsFor(RLIM_INFINITY), full);
}

class ControlServerTest : public testing::Test {
 protected:
  TempDir files_;
  EventLoop loop_;
  std::vector<std::string> requests_;
  ControlServer server_{loop_, files_ / "run/socket",
                        [this](const Caller&, std::string_view line) {
                          requests_.emplace_back(line);
                          if (line == "throw") throw std::logic_error("expected by the test");
                          return "ok";
                        },
                        [](uint64_t) {}};
};

TEST_F(ControlServerTest, CarriesOutEachRequestOnceThoughOneThrows) {
  const UniqueFd client = Connect(server_.path());
  ASSERT_TRUE(WriteAll(client.get(), "a\nthrow\nb\n"));
  loop_.RunUntil([this] { return requests_.size() >= 3; }, Clock::now() + kPatience);
  ASSERT_EQ(requests_, (std::vector<std::string>{"a", "throw", "b"}));
  char replies[256] = "";
  recv(client.get(), replies, sizeof replies - 1, MSG_DONTWAIT);
  EXPECT_STREQ(replies, "ok\nerror the request failed; the daemon's log says why\nok\n");
}

TEST_F(ControlServerTest, TellsWhenItsSocketWasMadeAnew) {
  bool rebound = false;
  server_.OnRebound([&] { rebound = true; });
  unlink(server_.path().c_str());
  EXPECT_FALSE(server_.OwnsPath());
  loop_.RunUntil([&] { return rebound; }, Clock::now() + kPatience);
  EXPECT_TRUE(rebound);
  EXPECT_TRUE(server_.OwnsPath());
}

}  // namespace
}  // namespace gputally

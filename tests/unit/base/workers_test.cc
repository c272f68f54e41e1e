#include "base/workers.h"

#include <gtest/gtest.h>

#include <atomic>
#include <future>

#include "support/eventually.h"
#include "support/require.h"
#include "support/thread_limit.h"

namespace gputally {
namespace {

class BlockedTasks : public testing::Test {
 protected:
  struct Counts {
    std::atomic<int> started;
    std::atomic<int> finished;
  };

  // The task is also let go when the promise is destroyed.
  std::function<void()> Task() {
    return [counts = counts_, released = released_] {
      ++counts->started;
      released.wait();
      ++counts->finished;
    };
  }

  std::shared_ptr<Counts> counts_ = std::make_shared<Counts>();
  std::promise<void> release_;
  std::shared_future<void> released_ = release_.get_future();
};

TEST_F(BlockedTasks, FillTheThreadsAndThenTheQueue) {
  Workers workers(3, 2);
  for (int i = 1; i <= 3; ++i) {
    ASSERT_TRUE(workers.Run(Task()));
    ASSERT_TRUE(Eventually([&] { return counts_->started == i; }));
  }
  EXPECT_TRUE(workers.Run(Task()));
  EXPECT_TRUE(workers.Run(Task()));
  EXPECT_FALSE(workers.Run(Task()));
  EXPECT_EQ(counts_->started, 3);
  release_.set_value();
  EXPECT_TRUE(Eventually([&] { return counts_->finished == 5; }));
}

TEST_F(BlockedTasks, DoNotHoldUpDestructionWhichDropsThoseThatWait) {
  {
    Workers workers(1, 1);
    ASSERT_TRUE(workers.Run(Task()));
    ASSERT_TRUE(Eventually([&] { return counts_->started == 1; }));
    ASSERT_TRUE(workers.Run(Task()));
  }
  release_.set_value();
  EXPECT_TRUE(Eventually([&] { return counts_.use_count() == 1; }));
  EXPECT_EQ(counts_->finished, 1);
}

TEST(Workers, OutliveATaskThatThrows) {
  Workers workers(1, 2);
  const auto ran = std::make_shared<std::atomic<bool>>();
  ASSERT_TRUE(workers.Run([] { throw std::runtime_error("expected by the test"); }));
  ASSERT_TRUE(workers.Run([ran] { *ran = true; }));
  EXPECT_TRUE(Eventually([&] { return ran->load(); }));
}

bool RefusesAtTheLimitAndThenRecovers() {
  if (!BecomeUser(UnusedUid()) || !LimitThreads(1)) return false;
  Workers workers(1, 1);
  const auto runs = std::make_shared<std::atomic<int>>();
  const bool refused = !workers.Run([runs] { *runs += 10; });
  return refused && LimitThreads(RLIM_INFINITY) && workers.Run([runs] { runs->fetch_add(1); }) &&
         Eventually([&] { return *runs == 1; });
}

TEST(WorkersDeathTest, RefuseATaskWhileNoThreadCanBeStarted) {
  REQUIRE_ROOT();
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(_exit(RefusesAtTheLimitAndThenRecovers() ? 0 : 1), testing::ExitedWithCode(0),
              "cannot start a thread");
}

}  // namespace
}  // namespace gputally

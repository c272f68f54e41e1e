#include "sampler/owners/look_up_cache.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pthread.h>

#include <atomic>
#include <future>
#include <stdexcept>
#include <thread>

#include "support/eventually.h"

namespace gputally {
namespace {

using std::chrono::hours;
using Cache = LookUpCache<int, int>;

constexpr Duration kBrief = std::chrono::milliseconds(50);

// While it lives, new threads ask for more stack than there is.
class NoNewThreads {
 public:
  NoNewThreads() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, size_t{1} << 60U);
    pthread_setattr_default_np(&huge);
    pthread_attr_destroy(&huge);
  }
  NoNewThreads(const NoNewThreads&) = delete;
  NoNewThreads& operator=(const NoNewThreads&) = delete;
  ~NoNewThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};

// A key's value is the number of its look-ups that were not told to fail.
class LookUps : public testing::Test {
 protected:
  struct Source {
    std::atomic<int> calls = 0;
    std::atomic<int> hangs_below = 0;
    std::atomic<bool> fails = false;
    std::atomic<bool> throws = false;
    std::promise<void> release;
    std::shared_future<void> released = release.get_future().share();
  };

  void TearDown() override { Release(); }
  void Release() {
    if (!std::exchange(released_, true)) source_->release.set_value();
  }

  Cache& cache() {
    if (!cache_) {
      cache_.emplace(policy_, [source = source_](int key, int& value, const auto&) {
        ++source->calls;
        if (key < source->hangs_below) source->released.wait();
        if (source->fails) return false;
        ++value;
        if (source->throws) throw std::runtime_error("out of order");
        return true;
      });
    }
    return *cache_;
  }
  Cache::Answer Get(int key) { return cache().Get({&key, 1}).at(0); }

  LookUpPolicy policy_{.subject = "key", .max_keys = 4, .max_threads = 3, .wait_limit = kPatience};
  std::shared_ptr<Source> source_ = std::make_shared<Source>();

 private:
  bool released_ = false;
  std::optional<Cache> cache_;
};

TEST_F(LookUps, WhatWasFoundIsKeptUntilItsRefresh) {
  policy_.refresh = hours(1);
  EXPECT_EQ(cache().Get(std::vector{1, 2, 1}).size(), 3U);
  EXPECT_EQ(Get(1).value, 1);
  EXPECT_EQ(source_->calls, 2);
}

TEST_F(LookUps, AFailureKeepsTheLastValueAndWaitsForItsRetry) {
  policy_.retry = policy_.max_retry = hours(1);
  EXPECT_EQ(Get(1).value, 1);
  EXPECT_EQ(Get(1).value, 2);
  source_->fails = true;
  EXPECT_EQ(Get(1).value, 2);
  EXPECT_EQ(Get(1).value, 2);
  EXPECT_EQ(source_->calls, 3);
}

TEST_F(LookUps, RetriesComeEverLessOften) {
  policy_.retry = kBrief;
  policy_.max_retry = hours(1);
  source_->fails = true;
  const Time start = Clock::now();
  EXPECT_TRUE(Eventually([&] { return Get(1).answered && source_->calls >= 5; }));
  EXPECT_GE(Clock::now() - start, (1 + 2 + 4 + 8) * kBrief);
}

TEST_F(LookUps, OneThatThrowsChangesNothingAndIsTriedAgain) {
  EXPECT_EQ(Get(1).value, 1);
  source_->throws = true;
  const Cache::Answer answer = Get(1);
  EXPECT_EQ(answer.value, 1);
  EXPECT_FALSE(answer.pending);
  source_->throws = false;
  EXPECT_EQ(Get(1).value, 2);
}

TEST_F(LookUps, OneThatHangsIsStartedOnceAndHoldsUpNoOther) {
  policy_.wait_limit = kBrief;
  policy_.refresh = hours(1);
  source_->hangs_below = 2;
  EXPECT_TRUE(Eventually([&] { return cache().Get(std::vector{1, 2}).at(1).value == 1; }));
  for (int round = 0; round < 10; ++round) EXPECT_TRUE(Get(1).pending && !Get(1).answered);
  Release();
  EXPECT_TRUE(Eventually([&] { return Get(1).value == 1; }));
  EXPECT_EQ(source_->calls, 2);
}

TEST_F(LookUps, ARefreshNeedNotBeWaitedFor) {
  policy_.wait_limit = hours(1);
  policy_.wait_every_time = false;
  EXPECT_EQ(Get(1).value, 1);
  source_->hangs_below = 2;
  EXPECT_TRUE(Get(1).pending);
  EXPECT_EQ(Get(1).value, 1);
}

TEST_F(LookUps, ThreadsAreBounded) {
  policy_.wait_limit = kBrief;
  source_->hangs_below = 5;
  const std::vector keys{1, 2, 3, 4};
  EXPECT_TRUE(Eventually([&] { return cache().Get(keys).at(0).pending && source_->calls >= 3; }));
  // Keys that hang are not forgotten to make room.
  EXPECT_FALSE(Get(5).answered);
  EXPECT_EQ(source_->calls, 3);
  Release();
  EXPECT_TRUE(Eventually([&] { return Get(4).answered; }));
}

TEST_F(LookUps, KeysAreBoundedAndThoseInUseStay) {
  policy_.refresh = hours(1);
  for (int key = 2; key < 20; ++key) {
    EXPECT_TRUE(cache().Get(std::vector{key, 1}).at(0).answered);
    EXPECT_LE(cache().size(), 4U);
  }
  EXPECT_EQ(source_->calls, 19);
  EXPECT_FALSE(cache().Get(std::vector{21, 22, 23, 24, 25}).at(4).answered);
}

TEST_F(LookUps, KeysThatNobodyAsksForAreForgotten) {
  policy_.retain = kBrief;
  Get(1);
  EXPECT_TRUE(Eventually([&] { return Get(2).answered && cache().size() == 1; }));
}

TEST_F(LookUps, OneThatGotNoThreadIsTriedAgain) {
  policy_.wait_limit = kBrief;
  {
    const NoNewThreads shortage;
    EXPECT_FALSE(Get(1).answered);
  }
  EXPECT_TRUE(Eventually([&] { return Get(1).answered; }));
}

}  // namespace
}  // namespace gputally

#include "loop/off_loop.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <optional>
#include <stdexcept>

#include "loop/background_writer.h"
#include "support/test_loop.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class Blocking : public testing::Test {
 protected:
  std::function<void()> Stuck() const {
    return [released = released_] { released.wait(); };
  }
  void Release() { release_.set_value(); }

  OffLoop::Then Note(const std::string& name) {
    return [this, name](const std::string& failure) { notes_.push_back(name + ": " + failure); };
  }
  bool Noted(size_t count) {
    return loop_.Until([&] { return notes_.size() >= count; });
  }

  TestLoop loop_;
  std::vector<std::string> notes_;

 private:
  std::promise<void> release_;
  std::shared_future<void> released_ = release_.get_future();
};

TEST_F(Blocking, WorkIsAnsweredOnceWithWhatItThrew) {
  OffLoop threads(loop_, 1, 2);
  ASSERT_TRUE(threads.Run([] {}, 1s, Note("good")));
  ASSERT_TRUE(threads.Run([] { throw std::runtime_error("no disk"); }, 1s, Note("bad")));
  ASSERT_TRUE(Noted(2));
  loop_.Advance(1min);
  EXPECT_THAT(notes_, ElementsAre("good: ", "bad: no disk"));
}

TEST_F(Blocking, LateWorkIsAnsweredAtItsDeadline) {
  OffLoop threads(loop_, 1, 2);
  ASSERT_TRUE(threads.Run(Stuck(), 2s, Note("once")));
  ASSERT_TRUE(threads.Run(Stuck(), 3s, Note("late"), Note("ended")));
  loop_.Advance(1999ms);
  EXPECT_THAT(notes_, IsEmpty());
  loop_.Advance(2s);
  Release();
  ASSERT_TRUE(Noted(3));
  EXPECT_THAT(notes_,
              ElementsAre("once: no answer within 2s", "late: no answer within 3s", "ended: "));
}

TEST_F(Blocking, WorkThatOutlivesItsOwnerIsNotAnswered) {
  std::optional<OffLoop> threads(std::in_place, loop_, 1, 1);
  auto held = std::make_shared<std::atomic<bool>>(false);
  const auto work = [stuck = Stuck()](std::atomic<bool>& began) {
    began = true;
    stuck();
  };
  ASSERT_TRUE(threads->Run([work, held] { work(*held); }, 1s, Note("gone")));
  ASSERT_TRUE(loop_.Until([&] { return held->load(); }));
  threads.reset();
  Release();
  ASSERT_TRUE(loop_.Until([&] { return held.use_count() == 1; }));
  loop_.Advance(1min);
  EXPECT_THAT(notes_, IsEmpty());
}

class Writing : public Blocking {
 protected:
  int writes_ = 0;
  std::function<void()> write_ = [] {};
  BackgroundWriter writer_{loop_,
                           {.reply_timeout = 2s, .overdue = 10s, .slowest_retry = 1s},
                           [this] {
                             ++writes_;
                             return write_;
                           },
                           Note("result")};
};

TEST_F(Writing, ChangesDuringAWriteShareTheNext) {
  write_ = Stuck();
  writer_.Write();
  writer_.AfterWriting(Note("first"));
  loop_.Advance(0s);
  for (int i = 0; i < 100; ++i) writer_.Write();
  writer_.AfterWriting(Note("second"));
  Release();
  ASSERT_TRUE(Noted(4));
  writer_.AfterWriting(Note("at once"));
  EXPECT_THAT(notes_, ElementsAre("result: ", "first: ", "result: ", "second: ", "at once: "));
  EXPECT_EQ(writes_, 2);
}

TEST_F(Writing, NobodyWaitsLongForABlockedDisk) {
  write_ = Stuck();
  writer_.Write();
  writer_.AfterWriting(Note("caller"));
  loop_.Advance(0s);
  loop_.Advance(2s);
  EXPECT_THAT(notes_, ElementsAre("caller: the disk does not answer"));
  loop_.Advance(8s);
  EXPECT_EQ(notes_.back(), "result: no answer within 10s");
  EXPECT_FALSE(writer_.current());
  Release();
  EXPECT_TRUE(loop_.Until([this] { return writer_.current(); }));
}

TEST_F(Writing, AFailedWriteIsRetriedEverLessOftenOrWhenSomebodyAsks) {
  write_ = [] { throw std::runtime_error("full"); };
  writer_.Write();
  for (const auto wait : {250ms, 500ms, 1000ms, 1000ms}) {
    ASSERT_TRUE(Noted(std::max(writes_, 1)));
    const int before = writes_;
    writer_.Write();
    loop_.Advance(wait - 1ms);
    EXPECT_EQ(writes_, before);
    loop_.Advance(1ms);
    EXPECT_EQ(writes_, before + 1);
  }
  ASSERT_TRUE(Noted(writes_));
  write_ = [] {};
  writer_.AfterWriting(Note("caller"));
  EXPECT_TRUE(loop_.Until([this] { return notes_.back() == "caller: "; }));
}

}  // namespace
}  // namespace gputally

#include "daemon/publisher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>

#include "store/counter_json.h"
#include "support/temp_dir.h"
#include "support/test_loop.h"
#include "unit/model/simulated_gpu.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

class Publishing : public testing::Test {
 protected:
  static Settings FiveSecondIntervals() {
    Settings settings;
    settings.collect.interval = 5s;
    settings.collect.timeout = 10s;
    return settings;
  }

  void SetUp() override { publisher_.AddRoutesTo(router_); }

  Response Respond(std::string_view path, bool trusted = true) {
    return router_.Respond({path, "127.0.0.1", trusted});
  }
  std::string Metrics() { return Respond("/metrics").document->plain; }

  Node node_ = NodeWithOwners({.retain = 1h, .max_series = 10});
  TestLoop loop_{At(node_.now())};
  SimulatedGpu gpu_{node_, 0};
  OwnerCounterFile counters_{loop_, "boot"};
  Router router_;
  bool ready_ = false;
  int renders_ = 0;
  int announcements_ = 0;
  Publisher publisher_{loop_, FiveSecondIntervals(),
                       [this] {
                         ++renders_;
                         node_.Advance(loop_.now());
                         return Publisher::Snapshot{node_, ready_};
                       },
                       counters_, [this] { ++announcements_; }};
};

TEST_F(Publishing, ABurstOfChangesCostsOneRenderAndAScrapeNone) {
  for (int i = 0; i < 100; ++i) publisher_.RenderWithin(100ms);
  loop_.Advance(99ms);
  EXPECT_THAT(Metrics(), HasSubstr("gputally_gpu_up{"));
  EXPECT_EQ(renders_, 1);
  loop_.Advance(1min);
  EXPECT_EQ(renders_, 2);
}

TEST_F(Publishing, APageIsRenderedOnlyWhileSomebodyAsksForIt) {
  // A request for a page that is not kept ready has the loop render it.
  const auto renders_for = [this](bool trusted) {
    const int before = renders_;
    auto page = std::async(std::launch::async, [&] { return Respond("/metrics", trusted); });
    EXPECT_TRUE(loop_.Until([&] { return page.wait_for(0s) == std::future_status::ready; }));
    EXPECT_THAT(page.get().document->plain,
                HasSubstr(trusted ? "\ngputally_names_withheld 0" : "\ngputally_names_withheld 1"));
    return renders_ - before;
  };
  EXPECT_EQ(renders_for(/*trusted=*/false), 1);
  for (int minute = 0; minute < 11; ++minute) {
    loop_.Advance(1min);
    publisher_.Render();
    EXPECT_EQ(renders_for(/*trusted=*/false), 0);
  }
  EXPECT_EQ(renders_for(/*trusted=*/true), 1);
}

TEST_F(Publishing, ReadinessIsAnnouncedOnce) {
  EXPECT_EQ(Respond("/-/ready").status, 503);
  ready_ = true;
  publisher_.Render();
  publisher_.Render();
  EXPECT_EQ(Respond("/-/ready").status, 200);
  EXPECT_EQ(announcements_, 1);
}

TEST_F(Publishing, ALoopThatHasStalledServesNoOldPageAndNoVerdict) {
  loop_.Advance(35s);
  EXPECT_EQ(Respond("/metrics").status, 200);
  loop_.Advance(1s);
  EXPECT_EQ(Respond("/metrics").status, 503);
  EXPECT_EQ(Respond("/-/healthy").status, 503);
  EXPECT_THAT(Respond("/-/check").document->plain,
              HasSubstr("cannot tell: gputally's main loop has stalled"));
  publisher_.Render();
  EXPECT_EQ(Respond("/metrics").status, 200);
}

TEST_F(Publishing, APageWaitsUntilItsCountersAreInTheFile) {
  const TempDir directory;
  counters_.KeepIn(directory.path());
  gpu_.Host({ProcessOf(1, {.user = "ada"})});
  gpu_.Run(5, 0.5);
  loop_.Advance(5s);
  publisher_.Render();
  EXPECT_THAT(Metrics(), Not(HasSubstr(R"(user="ada")")));
  ASSERT_TRUE(loop_.Until([this] { return !counters_.busy(); }));
  EXPECT_THAT(Metrics(), HasSubstr(R"(user="ada")"));
  EXPECT_TRUE(LoadCounters(directory.path(), "boot").contains("GPU-0"));
}

}  // namespace
}  // namespace gputally

#include "record/job_name.h"

#include <gtest/gtest.h>

#include <tuple>

namespace gputally {
namespace {

TEST(JobName, TakesEveryFormThatSlurmPrints) {
  for (const auto& [typed, id, array] : {std::tuple(" 30 ", "30", "30"),
                                         {"30.batch", "30", "30"},
                                         {"30_7", "30_7", ""},
                                         {"30_7.0", "30_7", ""},
                                         {"30_[1-9%2]", "", "30"},
                                         {"30_*", "", "30"},
                                         {"30+1", "31", ""},
                                         {"30+1.extern", "31", ""},
                                         {"7/pod.1", "7/pod.1", ""},
                                         {"1234.pbs-server", "1234.pbs-server", ""},
                                         {"s5K1KKYAYG5D00", "s5K1KKYAYG5D00", ""}}) {
    EXPECT_EQ(ParseJobName(typed).id, id) << typed;
    EXPECT_EQ(ParseJobName(typed).array, array) << typed;
  }
}

}  // namespace
}  // namespace gputally

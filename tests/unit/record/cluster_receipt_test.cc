#include "record/cluster_receipt.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"

namespace gputally {
namespace {

using std::chrono::hours;
using std::chrono::seconds;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr WallTime kStart{hours(490'000)};
constexpr double kLength = 12'000;

Receipt::Gpu GpuThatWas(int node, int gpu, double busy, double overheated = 0) {
  return ReceiptGpu({gpu, fmt::format("GPU-{}-{}", node, gpu), "H100"},
                    {.amounts = {kLength, busy * kLength, 525 * kLength},
                     .present = kLength,
                     .observed = kLength,
                     .throttled = overheated * kLength,
                     .had_process = busy > 0,
                     .gpu_busy = busy * kLength,
                     .overheated = overheated * kLength});
}

// A job whose GPUs were all 54% busy, four on each node.
FromNodes<Receipt> EvenJob(int nodes) {
  FromNodes<Receipt> parts;
  for (int node = 1; node <= nodes; ++node) {
    Receipt receipt{.job = {.owner = {.user = "ada", .slurm_job = "910", .account = "physics"},
                            .start = kStart,
                            .end = kStart + seconds(12'000)}};
    for (int gpu = 0; gpu < 4; ++gpu) receipt.gpus.push_back(GpuThatWas(node, gpu, 0.54));
    parts.push_back({fmt::format("n{}", node), receipt});
  }
  return parts;
}

TEST(ClusterReceipt, NamesAStragglerAndWhyItWasSlow) {
  FromNodes<Receipt> parts = EvenJob(3);
  EXPECT_THAT(ClusterReceiptText(parts), HasSubstr("Nothing stands out."));
  parts[2].value.gpus[2] = GpuThatWas(3, 2, 0.99, 0.9);
  EXPECT_THAT(
      ClusterReceiptText(parts),
      testing::StartsWith("ada, physics: 3 nodes, 12 GPUs, 3h20m, 58% busy, 21.00 kWh\n"
                          "n3 GPU 2 was slowed by heat for 90% of the time. It was 99% busy and "
                          "the other 11 were 54%, so they probably waited for it.\n\n"));
}

TEST(ClusterReceipt, NamesANodeThatWasNeverUsedAndBlamesNoOtherForIt) {
  FromNodes<Receipt> parts = EvenJob(2);
  for (int gpu = 0; gpu < 4; ++gpu) parts[1].value.gpus[gpu] = GpuThatWas(2, gpu, 0);
  EXPECT_THAT(ClusterFindings(parts), testing::ElementsAre("The job never used its GPUs on n2."));
}

TEST(ClusterReceipt, NamesTheFaultThatCameFirst) {
  FromNodes<Receipt> parts = EvenJob(2);
  parts[0].value.events = {{.time = kStart + seconds(61),
                            .kind = "xid",
                            .gpu = 0,
                            .uuid = "GPU-1-0",
                            .code = 45,
                            .text = "Xid 45"}};
  parts[1].value.events = {{.time = kStart + seconds(60),
                            .kind = "xid",
                            .gpu = 3,
                            .uuid = "GPU-2-3",
                            .code = 79,
                            .text = "Xid 79"}};
  EXPECT_THAT(ClusterFindings(parts).at(0),
              AllOf(HasSubstr("The first error was on n2"), HasSubstr("79")));
}

TEST(ClusterReceipt, ALongOneShowsOnlyTheOddGpus) {
  FromNodes<Receipt> parts = EvenJob(100);
  parts[76].value.gpus[1] = GpuThatWas(77, 1, 0.1);
  const std::string text = ClusterReceiptText(parts);
  EXPECT_THAT(text,
              AllOf(HasSubstr("100 nodes, 400 GPUs"), HasSubstr("\nn77 "), Not(HasSubstr("n78"))));
  EXPECT_LT(Split(text, "\n").size(), 15U);
}

TEST(ClusterReceipt, LeavesOutAnOldJobWithTheSameIdAndACopyOfAStore) {
  FromNodes<Receipt> parts = EvenJob(3);
  parts[0].value.job.start -= hours(9000);
  parts[0].value.job.end -= hours(9000);
  parts.push_back({"clone", parts[1].value});
  EXPECT_THAT(PartsOfLatestJob(parts),
              testing::ElementsAre(testing::Field(&FromNode<Receipt>::node, "n2"),
                                   testing::Field(&FromNode<Receipt>::node, "n3")));
}

}  // namespace
}  // namespace gputally

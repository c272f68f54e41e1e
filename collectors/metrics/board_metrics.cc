// Weak GPUs, and the results of tests.

#include "metrics/metric.h"

namespace gputally {
namespace {

void AddWeakReasons(const Node& node, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  for (const Weakness& weakness : node.devices().WeaknessesOf(gpu))
    family.Add(labels + Label{"reason", weakness.reason}, 1);
}

Series OfLastTest(std::string labels,
                  std::function<void(const TestResult&, const Labels&, FamilyBuilder&)> add) {
  return ForEachGpu(std::move(labels), [add = std::move(add)](const Node& node, const Gpu& gpu,
                                                              const Labels& own, auto& family) {
    const Board* board = node.devices().BoardOf(gpu);
    if (board != nullptr && board->last_test) add(*board->last_test, own, family);
  });
}

Series OfSpeeds(const std::vector<Measure>& measures) {
  std::vector<std::string_view> names;
  names.reserve(measures.size());
  for (const Measure measure : measures) names.push_back(RuleOf(measure).name);
  return OfLastTest(Choices("part", names), [measures](const TestResult& test, const Labels& labels,
                                                       FamilyBuilder& family) {
    for (const Measure measure : measures)
      family.Add(labels + Label{"part", std::string(RuleOf(measure).name)}, test.measures[measure]);
  });
}

}  // namespace

Section BoardSection() {
  using enum Measure;
  return {
      "Weak GPUs and tests",
      "A weak GPU works, but worse than it should; it is still fit. The rest is of each GPU's last "
      "`gputally test`, and is absent until there has been one.",
      {Gauge("gpu_weak_reason", "One series for each reason that the GPU is weak.",
             ForEachGpu(Choices("reason", NamesOf(kWeakReasons)), AddWeakReasons)),
       Gauge("gpu_test_result", "The result of its last test.",
             OfLastTest("`result`: passed, weak, failed",
                        [](const TestResult& test, const Labels& labels, FamilyBuilder& family) {
                          family.Add(labels + Label{"result", std::string(test.Word())}, 1);
                        })),
       Gauge("gpu_test_timestamp_seconds", "When that test ended.",
             OfLastTest("",
                        [](const TestResult& test, const Labels& labels, FamilyBuilder& family) {
                          family.Add(labels, UnixSeconds(test.time));
                        })),
       Gauge("gpu_test_bytes_per_second", "The speed of its memory and of its copies in that test.",
             OfSpeeds({kMemoryRead, kMemoryWrite, kCopyToGpu, kCopyFromGpu, kPeerCopy})),
       Gauge("gpu_test_operations_per_second",
             "The speed of its SMs in that test. Every result is checked, so it is far below the "
             "data sheet's; compare it only between GPUs.",
             OfSpeeds({kFp32, kFp64, kInteger, kTensor})),
       Gauge(
           "gpu_test_clock_hertz", "Its true clock in that test: cycles over time.",
           OfLastTest("", [](const TestResult& test, const Labels& labels, FamilyBuilder& family) {
             family.Add(labels, test.measures[kTrueClock]);
           }))}};
}

}  // namespace gputally

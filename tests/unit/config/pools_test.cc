// The scheduler's pools, as a setting.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "unit/config/config_fixture.h"

namespace gputally {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

TEST_F(Config, ReadsPoolsFromEachSource) {
  const std::string pools =
      "{dpu: {devices: 4096}, a.b: {gpus: [01, gpu-00112233-4455-6677-8899-AABBCCDDEEFF]}, "
      "none: {devices: 0}}";
  for (const LoadedSettings& loaded :
       {Load("scheduler:\n  pools: " + pools), Load("", {{"--scheduler.pools", pools}}),
        Load("scheduler.pools: {old: {devices: 1}}", {}, {{"GPUTALLY_SCHEDULER_POOLS", pools}})}) {
    EXPECT_THAT(
        loaded.settings.scheduler.pools,
        ElementsAre(FieldsAre("dpu", 4096, IsEmpty()), FieldsAre("a.b", 0, ElementsAre("1", kUuid)),
                    FieldsAre("none", 0, IsEmpty())));
  }
}

TEST_F(Config, RefusesAWrongPool) {
  const Cases cases = {
      {"default: {devices: 1}", "default always exists"},
      {"a b: {devices: 1}", "a b has a bad name"},
      {std::string(65, 'x') + ": {devices: 1}", std::string(65, 'x') + " has a bad name"},
      {"p: 4", "p is 4, but must be {devices: N} or {gpus: [...]}; did you mean {devices: 4}?"},
      {"p: {}", "p must have exactly one of devices and gpus"},
      {"p: {devices: 1, gpus: [0]}", "p must have exactly one of devices and gpus"},
      {"p: {device: 1}", "p.device is not a setting; did you mean devices?"},
      {"p: {devices: 4097}", "p.devices is 4097, but must be a whole number from 0 to 4096"},
      {"p: {devices: -1}", "p.devices is -1, but"},
      {"p: {gpus: [1, 01]}", "p.gpus has 1 twice"},
      {"p: {gpus: [GPU-0011]}", "p.gpus has GPU-0011, but each item must be a GPU's index, serial"},
  };
  for (const auto& [pool, error] : cases) {
    EXPECT_THAT(Error("scheduler:\n  pools:\n    " + pool),
                StartsWith("gputally.yaml:3: scheduler.pools." + error));
    EXPECT_THAT(Error("", {{"--scheduler.pools", "{" + pool + "}"}}),
                StartsWith("--scheduler.pools: scheduler.pools." + error));
  }
  EXPECT_THAT(Error("", {{"--scheduler.pools", "dpu=4"}}), HasSubstr("{dpu: {devices: 4}"));
}

TEST_F(Config, AllowsSixtyFourPools) {
  std::string yaml = "scheduler.pools:\n";
  for (int i = 0; i < 64; ++i) yaml += "  p" + std::to_string(i) + ": {gpus: []}\n";
  EXPECT_EQ(Load(yaml).settings.scheduler.pools.size(), 64);
  EXPECT_THAT(Error(yaml + "  more: {devices: 1}"), HasSubstr("has 65 pools, but may have 64"));
}

}  // namespace
}  // namespace gputally

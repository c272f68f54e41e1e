// What each setting accepts and refuses.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "config/load.h"
#include "unit/config/config_fixture.h"

namespace gputally {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

TEST_F(Config, ReadsAFractionHoweverItIsSpelt) {
  for (const std::string text : {"0.8", "80%", "80 %", "\"0.8\"", ".8", "0,8", "8e-1"}) {
    EXPECT_EQ(Load("memory:\n  fraction: " + text).settings.memory.fraction, 0.8) << text;
  }
  EXPECT_EQ(Load("memory.fraction: 70.1%").settings.memory.fraction, 0.701);
  EXPECT_EQ(Load("memory.fraction: 100%").settings.memory.fraction, 1);
}

TEST_F(Config, AWrongFractionSaysWhatWouldBeRight) {
  EXPECT_EQ(Error("\nmemory:\n  fraction: 80\n"),
            "gputally.yaml:3: memory.fraction is 80, but must be above 0 and at most 1; "
            "did you mean 80%?");
  for (const std::string text : {"0", "-1", ".nan", "nan", "inf", "101%", "0%", "0.8x", "%"}) {
    EXPECT_EQ(
        Error("memory:\n  fraction: '" + text + "'"),
        "gputally.yaml:2: memory.fraction is " + text + ", but must be above 0 and at most 1");
  }
}

TEST_F(Config, AcceptsUpToEachLimitAndNoFurther) {
  struct Limit {
    std::string flag;
    std::vector<std::string> good, bad;
  };
  const Limit limits[] = {
      {"--collect.interval", {"100ms", "1h"}, {"99ms", "1h1us", "0", "-1s", ""}},
      {"--collect.timeout", {"100ms", "1h"}, {"99ms", "61m"}},
      {"--owners.settle", {"0", "1d"}, {"25h"}},
      {"--owners.retain", {"0", "7d"}, {"8d"}},
      {"--owners.max-series", {"1", "1000000"}, {"0", "1000001", "1.5", "1,000", "4294967297"}},
      {"--state.retain", {"1h", "3650d"}, {"0", "59m", "3651d", "400"}},
      {"--state.max-size", {"1MiB", "1.5 G", "40GB"}, {"", "0", "1023KiB", "2000000", "-1G"}},
      {"--state.directory", {"", "state"}, {"a\nb"}},
      {"--path.slurm", {"", "/opt/slurm/bin"}, {"a\nb"}},
      {"--path.gres-conf", {"", "/opt/slurm/etc/gres.conf"}, {"a\nb"}},
      {"--owners.slurm-node", {"", "gpu07"}, {"gpu 07"}},
      {"--owners.slurm-gpus", {"[]", "[nvidia2, 0]"}, {"[/dev/nvidia0]", "[nvidia1, nvidia1]"}},
      {"--path.kmsg", {"", "/run/kmsg"}, {"a\nb"}},
      {"--health.ignore-xids", {"", "1", "63,99999"}, {"0", "-1", "100000", "Xid63", "6.3"}},
      {"--health.fault-xids", {"", "[13, 9999]"}, {"0", "12028", "[[13]]"}},
      {"--owners.labels", {"", "pod"}, {"job", "pod,pod", "[[pod]]"}},
      {"--collect.gpm", {"TRUE", "no", "On", "0"}, {"", "2", "maybe"}},
      {"--control.socket", {"", std::string(107, 'x')}, {std::string(108, 'x')}},
      {"--memory.cgroup", {"", "/", "/a..b/c"}, {"/a/../b", ".."}},
      {"--path.procfs", {"/host/proc", "/caf\u00e9"}, {"", "a\nb", "\xFF", std::string(5000, 'x')}},
      {"--web.listen-address",
       {":0", "127.0.0.1:65535", "[::1]:80", "node-1.example:80"},
       {"", "80", ":65536", ":-1", ":", "::1:80", "[x]:80", "http://a:80", "a b:80"}},
      {"--web.allow",
       {"", "127.0.0.1", "0.0.0.0/0", "::1/128,10.0.0.0/8"},
       {"localhost", "10.0.0/8", "10.0.0.0/", "::/129", "10.0.0.0/-1"}},
  };
  for (const auto& [flag, good, bad] : limits) {
    for (const std::string& text : good) EXPECT_EQ(Error("", {{flag, text}}), "accepted");
    for (const std::string& text : bad) {
      EXPECT_THAT(Error("", {{flag, text}}), StartsWith(flag + ": ")) << Printable(text);
    }
  }
}

TEST_F(Config, AListIsASequenceOrTextWithCommas) {
  for (const std::string list : {"[pod, unit]", "\n    - pod\n    - unit", "pod, unit"}) {
    EXPECT_THAT(Load("owners:\n  labels: " + list).settings.owners.labels,
                ElementsAre("pod", "unit"));
  }
  for (const char* list : {"::1,10.0.0.0/8", "[::1, 10.0.0.0/8]"}) {
    EXPECT_THAT(Load("web.allow: [127.0.0.1]", {{"--web.allow", list}}).settings.web.allow,
                ElementsAre("::1", "10.0.0.0/8"));
  }
}

// To YAML 1.1, 0000:18:00.0 is a number in base 60.
TEST_F(Config, GpusToSkipAreKeptAsTheyWereWritten) {
  const std::vector<std::string> gpus = {"0",       "0000:18:00.0", "00000000:1E:00.0",
                                         "3b:00.0", kUuid,          "any/text"};
  const std::string commas = Join(gpus, ",");
  for (const LoadedSettings& loaded :
       {Load("collect.skip_gpus: [" + commas + "]"), Load("collect.skip_gpus: " + commas),
        Load("collect:\n  skip_gpus:\n  - " + Join(gpus, "\n  - ")),
        Load("", {{"--collect.skip-gpus", commas}}),
        Load("", {}, {{"GPUTALLY_COLLECT_SKIP_GPUS", "[" + Join(gpus, ", ") + "]"}})}) {
    EXPECT_EQ(loaded.settings.collect.skip_gpus, gpus);
    EXPECT_EQ(Load(Described(loaded.settings)).settings.collect.skip_gpus, gpus);
  }
  EXPECT_THAT(Load("collect.skip_gpus: 3").settings.collect.skip_gpus, ElementsAre("3"));
}

TEST_F(Config, RefusesToSkipWhatCannotBeAGpu) {
  const Cases cases = {
      {"''", "an empty item"}, {"~", "an empty item"},   {"-1", "-1"},
      {"GPU 0", "GPU 0"},      {R"("0\t1")", "0\\x091"}, {"0000:18: 00.0", "a section"}};
  for (const auto& [item, shown] : cases) {
    EXPECT_THAT(
        Error("collect.skip_gpus:\n- " + item),
        StartsWith("gputally.yaml:2: collect.skip_gpus has " + shown +
                   ", but each item must be a GPU's UUID, index, serial number or PCI address"));
  }
}

TEST_F(Config, AnXidCannotBeBothIgnoredAndAFault) {
  EXPECT_EQ(Error("health.fault_xids: [13, 63]", {{"--health.ignore-xids", "63"}}),
            "gputally.yaml:1: health.fault_xids has 63, but so has health.ignore_xids "
            "(--health.ignore-xids); take it out of one");
  EXPECT_EQ(Error("health: {fault_xids: 63, ignore_xids: 63}", {{"--health.ignore-xids", ""}}),
            "accepted");
}

TEST_F(Config, EachSwitchSetsItsOwnMember) {
  Settings settings;
  Settings::Collect& collect = settings.collect;
  const std::map<std::string, bool*> switches = {
      {"--collect.let-sleep", &collect.let_sleep},
      {"--collect.cuda", &collect.cuda},
      {"--collect.ecc", &collect.ecc},
      {"--collect.xid", &collect.xid},
      {"--collect.throttle", &collect.throttle},
      {"--collect.modes", &collect.modes},
      {"--collect.pcie", &collect.pcie},
      {"--collect.nvlink", &collect.nvlink},
      {"--collect.video", &collect.video},
      {"--collect.gpm", &collect.gpm},
      {"--collect.mig", &collect.mig},
      {"--owners.enabled", &settings.owners.enabled},
      {"--owners.slurm", &settings.owners.slurm},
      {"--compat.dcgm", &settings.compat.dcgm},
  };
  for (const Flag& flag : SettingFlags()) {
    ASSERT_EQ(flag.value_name.empty(), switches.contains(flag.name)) << flag.name;
    if (!flag.value_name.empty()) continue;
    settings = {};
    bool& member = *switches.at(flag.name);
    member = !member;
    EXPECT_EQ(Described(Load("", {{flag.name, member ? "true" : "false"}}).settings),
              Described(settings));
  }
}

}  // namespace
}  // namespace gputally

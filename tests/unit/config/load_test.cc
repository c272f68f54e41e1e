#include "config/load.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "config/keys.h"
#include "config/yaml.h"
#include "support/temp_dir.h"
#include "unit/config/refusal.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::StartsWith;
using Cases = std::vector<std::pair<std::string, std::string>>;

constexpr char kExampleFile[] = GPUTALLY_SOURCE_DIR "/config/gputally.yaml";
constexpr char kUuid[] = "GPU-00112233-4455-6677-8899-aabbccddeeff";

std::string Described(const Settings& settings) { return DescribeSettings({settings}); }

class Config : public ::testing::Test {
 protected:
  LoadedSettings Load(const std::string& yaml, NamedValues flags = {},
                      const NamedValues& environment = {}) {
    flags["--config.file"] = dir_.Write("gputally.yaml", yaml);
    return LoadSettings(flags, environment);
  }

  // Without the file's directory.
  std::string Error(const std::string& yaml, const NamedValues& flags = {},
                    const NamedValues& environment = {}) {
    const std::string error = Refusal([&] { Load(yaml, flags, environment); });
    return error.starts_with(dir_.path()) ? error.substr(dir_.path().size() + 1) : error;
  }

  const TempDir& dir() const { return dir_; }

 private:
  TempDir dir_;
};

std::string Utf16(std::string_view ascii, bool big_endian) {
  std::string bytes = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : ascii) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

TEST_F(Config, HowAFileWasSavedChangesNothing) {
  const std::string clean = "# note\nmemory:\n  fraction: 0.5\nlog:\n  level: debug\n";
  const std::vector<std::string> lines = {"# note", "memory:", "  fraction: 0.5",
                                          "log:", "  level: debug"};
  const std::string windows = Join(lines, "\r\n") + "\r\n";
  const std::string expected = DescribeSettings(Load(clean));
  ASSERT_THAT(expected, HasSubstr("fraction: 0.5  # from " + dir() / "gputally.yaml:3\n"));
  for (const std::string& saved : {"\xEF\xBB\xBF" + clean, windows, Join(lines, "\r"),
                                   Join(lines, "\n"), Utf16(windows, false), Utf16(clean, true)}) {
    EXPECT_EQ(DescribeSettings(Load(saved)), expected) << Printable(saved);
  }
}

TEST_F(Config, AnEmptyFileOrSectionLeavesTheDefaults) {
  for (const char* yaml : {"", "# nothing\n", "{}", "collect:\nweb:\n  config:\n"}) {
    EXPECT_EQ(DescribeSettings(Load(yaml)), Described({})) << yaml;
  }
}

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

TEST_F(Config, AMistakeInTheFileNamesLineKeyAndRemedy) {
  const Cases cases = {
      {"collect:\n  interval: 5",
       "collect.interval is 5, but must be a time with a unit, from 100ms to 1h; did you mean 5s?"},
      {"collect:\n  interval:",
       "collect.interval is empty, but must be a time with a unit, from 100ms to 1h"},
      {"collect:\n  gpm: [true]", "collect.gpm is a list, but must be true or false"},
      {"memory:\n\tfraction: 0.8", "memory.fraction is indented with a tab; use spaces"},
      {"memory:\n  fracton: 0.8", "memory.fracton is not a setting; did you mean memory.fraction?"},
      {"\ncolect:\n  gpm: no", "colect is not a setting; did you mean collect?"},
      {"collect:\ninterval: 1s", "interval is not a setting; did you mean collect.interval?"},
      {"log:\n  foo:", "log.foo is not a setting; did you mean log.level?"},
      {"web:\n  config_file: x", "web.config_file is not a setting; did you mean web.config.file?"},
      {"log:\n  {level:debug}", "log.level:debug is not a setting; put a space after the colon"},
      {"log: {}\nlog: {}", "log is already on line 1; write it once"},
      {"log: {level: info}\nlog.level: debug",
       "log.level is already at " + dir() / "gputally.yaml:1; write it once"},
      {"log: {}\n---\nweb: {}", "a second document starts here; remove the --- and merge the two"},
      {"path.procfs: &a /x\npath.sysfs: *a",
       "path.sysfs uses an alias, which is not supported; write the value out"},
      {"log:\n  level: warn",
       "log.level is warn, but must be debug, info, warning or error; did you mean warning?"},
      {"log:\n  level: trace", "log.level is trace, but must be debug, info, warning or error"},
      {"web.allow:\n  - 10.0.0.0/33",
       "web.allow has 10.0.0.0/33, but each item must be an IP address or a range such as "
       "10.0.0.0/8"},
      {"owners.labels: [pod,\n  pod]", "owners.labels has pod twice; write it once"},
      {"path:\n  procfs: \"\\e[2J\"", "path.procfs is \\x1b[2J, but must be a path"},
  };
  for (const auto& [yaml, error] : cases) EXPECT_EQ(Error(yaml), "gputally.yaml:2: " + error);
  EXPECT_THAT(Error("collect: 5s"),
              StartsWith("gputally.yaml:1: collect is 5s, but must be lines"));
  EXPECT_THAT(Error("- log: {}"), StartsWith("gputally.yaml:1: the file is a list, but must be"));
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

TEST_F(Config, AFlagBeatsAVariableWhichBeatsTheFile) {
  const LoadedSettings loaded =
      Load("collect: {interval: 1s, timeout: 1s}\nowners: {max_series: 1}",
           {{"--collect.interval", "3s"}},
           {{"GPUTALLY_COLLECT_INTERVAL", "2s"}, {"GPUTALLY_COLLECT_TIMEOUT", "2s"}});
  EXPECT_EQ(loaded.settings.collect.interval, 3s);
  EXPECT_EQ(loaded.settings.collect.timeout, 2s);
  EXPECT_EQ(loaded.settings.owners.max_series, 1);
  EXPECT_THAT(loaded.origins, ElementsAre(Pair("collect.interval", "--collect.interval"),
                                          Pair("collect.timeout", "GPUTALLY_COLLECT_TIMEOUT"),
                                          Pair("owners.max_series", dir() / "gputally.yaml:2")));
}

TEST_F(Config, AnOverriddenMistakeIsStillAnError) {
  EXPECT_THAT(Error("", {{"--collect.gpm", "true"}}, {{"GPUTALLY_COLLECT_GPM", "x"}}),
              "GPUTALLY_COLLECT_GPM: collect.gpm is x, but must be true or false");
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
    EXPECT_THAT(Error("collect.skip_gpus:\n- " + item),
                StartsWith("gputally.yaml:2: collect.skip_gpus has " + shown +
                           ", but each item must be a GPU's UUID, index or PCI address"));
  }
}

TEST_F(Config, AnXidCannotBeBothIgnoredAndAFault) {
  EXPECT_EQ(Error("health.fault_xids: [13, 63]", {{"--health.ignore-xids", "63"}}),
            "gputally.yaml:1: health.fault_xids has 63, but so has health.ignore_xids "
            "(--health.ignore-xids); take it out of one");
  EXPECT_EQ(Error("health: {fault_xids: 63, ignore_xids: 63}", {{"--health.ignore-xids", ""}}),
            "accepted");
}

TEST_F(Config, XidsAndSizesReadBackAsTheyAreDescribed) {
  Settings given;
  given.health = {{63, 12028}, {13}};
  given.state = {"", 36h, 1'500'000'001};
  const Settings got = Load(Described(given)).settings;
  EXPECT_THAT(got.health, FieldsAre(ElementsAre(63, 12028), ElementsAre(13)));
  EXPECT_THAT(got.state, FieldsAre("", 36h, 1'500'000'001));
}

TEST_F(Config, ANamedFileMustExist) {
  const std::string file = dir().Write("a.yaml", "compat.dcgm: true");
  const std::string missing = dir() / "missing.yaml";
  EXPECT_TRUE(LoadSettings({}, {{"GPUTALLY_CONFIG_FILE", file}}).settings.compat.dcgm);
  EXPECT_EQ(LoadSettings({{"--config.file", file}}, {{"GPUTALLY_CONFIG_FILE", missing}}).file,
            file);
  EXPECT_EQ(Refusal([&] { LoadSettings({}, {{"GPUTALLY_CONFIG_FILE", missing}}); }),
            missing + ": cannot be read: No such file or directory");
  EXPECT_THAT(Refusal([&] { LoadSettings({{"--config.file", ""}}, {}); }),
              StartsWith("--config.file is empty"));
}

TEST_F(Config, TheDefaultFileMayBeMissing) {
  if (access(kDefaultConfigFile, F_OK) == 0) GTEST_SKIP() << kDefaultConfigFile << " exists";
  const LoadedSettings loaded = LoadSettings({}, {});
  EXPECT_EQ(loaded.file, "");
  EXPECT_EQ(DescribeSettings(loaded), Described({}));
}

TEST_F(Config, AnUnknownVariableWarnsAndAnUnknownFlagFails) {
  EXPECT_THAT(Load("", {}, {{"GPUTALLY_COLLECT_INTERVALL", "1s"}}).warnings,
              ElementsAre("GPUTALLY_COLLECT_INTERVALL is not a setting; "
                          "did you mean GPUTALLY_COLLECT_INTERVAL?"));
  EXPECT_EQ(Error("", {{"--owners.max_series", "1"}}),
            "--owners.max_series is not a setting; did you mean --owners.max-series?");
}

TEST_F(Config, VariablesMeantForOthersRaiseNoWarning) {
  const NamedValues environment = {
      {"HOME", "/root"},
      {"GPUTALLY_CONFIG_FILE", "/dev/null"},
      {"GPUTALLY_PORT", "tcp://10.0.0.1:19835"},
      {"GPUTALLY_PORT_19835_TCP_ADDR", "10.0.0.1"},
      {"GPUTALLY_SERVICE_HOST", "10.0.0.1"},
      {"GPUTALLY_METRICS_PORT", "tcp://10.0.0.2:19835"},
      {"GPUTALLY_METRICS_SERVICE_PORT", "19835"},
      {"GPUTALLY_TEST_X", "1"},
  };
  EXPECT_THAT(Load("", {}, environment).warnings, IsEmpty());
}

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
      {"p: {gpus: [GPU-0011]}", "p.gpus has GPU-0011, but each item must be a GPU's index or"},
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

TEST_F(Config, DescribedSettingsLoadBackTheSame) {
  Settings given;
  given.web = {"[::1]:0", {"2001:db8::", "10.0.0.0/8"}, "a: \"b\" #c\\"};
  given.collect = {.interval = 1500ms, .timeout = 100'001us};
  given.memory = {1.0 / 3, "/system.slice/x\\x2dy.service"};
  given.path = {"null", "-", "~", "*", "---", "[x]", ""};
  given.owners = {false, {}, 0s, 90min, 7, "/caf\u00e9"};
  given.control.socket = "";
  given.scheduler.pools = {{"null", 2, {}}, {"-", 0, {"3", kUuid}}};
  given.log.level = log::Level::kWarning;
  const Settings got = Load(Described(given)).settings;
  EXPECT_THAT(got.web, FieldsAre("[::1]:0", given.web.allow, given.web.config_file));
  EXPECT_EQ(got.collect.interval, 1500ms);
  EXPECT_EQ(got.collect.timeout, 100'001us);
  EXPECT_THAT(got.memory, FieldsAre(1.0 / 3, given.memory.cgroup));
  EXPECT_THAT(got.path, FieldsAre("null", "-", "~", "*", "---", "[x]", "", "", ""));
  EXPECT_THAT(got.owners,
              FieldsAre(false, IsEmpty(), 0s, 90min, 7, "/caf\u00e9", true, "", IsEmpty()));
  EXPECT_EQ(got.control.socket, "");
  EXPECT_THAT(got.scheduler.pools, ElementsAre(FieldsAre("null", 2, IsEmpty()),
                                               FieldsAre("-", 0, ElementsAre("3", kUuid))));
  EXPECT_EQ(got.log.level, log::Level::kWarning);
}

TEST(SettingFlags, SayTheirValueAndDefault) {
  EXPECT_THAT(SettingFlags(),
              AllOf(Contains(FieldsAre("--config.file", "PATH", HasSubstr(kDefaultConfigFile))),
                    Contains(FieldsAre("--web.config.file", "PATH", HasSubstr("TLS"))),
                    Contains(FieldsAre("--owners.max-series", "N", HasSubstr("Default: 1000")))));
}

TEST(ExampleFile, LoadsToTheDefaults) {
  EXPECT_EQ(DescribeSettings(LoadSettings({{"--config.file", kExampleFile}}, {})), Described({}));
}

TEST(ExampleFile, HasEveryKey) {
  const YamlNode root = ReadYamlFile(kExampleFile);
  Settings settings;
  for (const Key& key : KeysOf(settings)) {
    const YamlNode* node = &root;
    for (const std::string_view part : Split(key.name, ".")) {
      const auto child = std::ranges::find(node->children, part, &YamlNode::key);
      ASSERT_NE(child, node->children.end()) << key.name << " is not in " << kExampleFile;
      node = &*child;
    }
  }
}

TEST(ConfigurationReference, IsCommittedAsGenerated) {
  EXPECT_EQ(ReadFile(GPUTALLY_SOURCE_DIR "/docs/configuration.md").value_or(""),
            ConfigurationReference())
      << "Regenerate it: gputally reference configuration > docs/configuration.md";
}

}  // namespace
}  // namespace gputally

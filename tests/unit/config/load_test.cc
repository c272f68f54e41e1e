// Where settings come from: the file, the environment and the flags.

#include "config/load.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "base/text.h"
#include "support/refusal.h"
#include "unit/config/config_fixture.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::StartsWith;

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

}  // namespace
}  // namespace gputally

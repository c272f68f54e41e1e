// Settings as they are shown: described, in the help, the example file and the reference.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/file.h"
#include "base/text.h"
#include "config/keys.h"
#include "config/load.h"
#include "config/yaml.h"
#include "unit/config/config_fixture.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr char kExampleFile[] = GPUTALLY_SOURCE_DIR "/config/gputally.yaml";

TEST_F(Config, XidsAndSizesReadBackAsTheyAreDescribed) {
  Settings given;
  given.health = {{63, 12028}, {13}, 8};
  given.state = {"", 36h, 1'500'000'001};
  const Settings got = Load(Described(given)).settings;
  EXPECT_THAT(got.health, FieldsAre(ElementsAre(63, 12028), ElementsAre(13), 8));
  EXPECT_THAT(got.state, FieldsAre("", 36h, 1'500'000'001));
}

TEST_F(Config, DescribedSettingsLoadBackTheSame) {
  Settings given;
  given.web = {"[::1]:0", {"2001:db8::", "10.0.0.0/8"}, {"::1"}, "token", "a: \"b\" #c\\"};
  given.collect = {.interval = 1500ms, .timeout = 100'001us};
  given.memory = {1.0 / 3, "/system.slice/x\\x2dy.service"};
  given.path = {"null", "-", "~", "*", "---", "[x]", ""};
  given.owners = {false, Settings::Visibility::kOwn, {}, 0s, 90min, 7, "/caf\u00e9"};
  given.control.socket = "";
  given.scheduler.pools = {{"null", 2, {}}, {"-", 0, {"3", kUuid}}};
  given.log.level = log::Level::kWarning;
  const Settings got = Load(Described(given)).settings;
  EXPECT_THAT(got.web, FieldsAre("[::1]:0", given.web.allow, given.web.trusted, "token",
                                 given.web.config_file));
  EXPECT_EQ(got.collect.interval, 1500ms);
  EXPECT_EQ(got.collect.timeout, 100'001us);
  EXPECT_THAT(got.memory, FieldsAre(1.0 / 3, given.memory.cgroup));
  EXPECT_THAT(got.path, FieldsAre("null", "-", "~", "*", "---", "[x]", "", "", ""));
  EXPECT_THAT(got.owners, FieldsAre(false, Settings::Visibility::kOwn, IsEmpty(), 0s, 90min, 7,
                                    "/caf\u00e9", true, "", IsEmpty()));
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
    // To list it would trust every local user, whatever owners.visibility says.
    if (key.name == "web.trusted") continue;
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

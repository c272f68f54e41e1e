#include "config/yaml.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/text.h"
#include "support/refusal.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using Kind = YamlNode::Kind;

std::string Error(const std::string& text) {
  return Refusal([&] { ParseYaml(text, "f.yaml"); });
}

TEST(Yaml, KeepsOrderTextAndLines) {
  const YamlNode root =
      ParseYaml("# note\nb: 010\na:\n  - x\n  - 'it''s'\nc:\n\nd: {}\n", "f.yaml");
  ASSERT_EQ(root.children.size(), 4);
  EXPECT_EQ(root.children[0].key, "b");
  EXPECT_EQ(root.children[0].text, "010");
  const YamlNode& list = root.children[1];
  EXPECT_EQ(list.kind, Kind::kSequence);
  EXPECT_EQ(list.line, 3);
  EXPECT_EQ(list.children.at(1).text, "it's");
  EXPECT_EQ(list.children.at(1).line, 5);
  EXPECT_EQ(root.children[2].kind, Kind::kNull);
  EXPECT_EQ(root.children[2].line, 6);
  EXPECT_EQ(root.children[3].kind, Kind::kMap);
}

TEST(Yaml, NothingButCommentsAndMarkersIsNull) {
  for (const char* text : {"", "\n", "# a", "---\n", "\xEF\xBB\xBF", "\xFF\xFE", "\t# a\n\t\n"}) {
    EXPECT_EQ(ParseYaml(text, "f.yaml").kind, Kind::kNull) << Printable(text);
  }
}

TEST(Yaml, ReadsBlockScalarsAndEscapedQuotes) {
  const YamlNode root =
      ParseYaml("---\na: |\n  \"x\n  y\nb: \"q\\\"\\\\\"\nc: ''\n...\n", "f.yaml");
  EXPECT_EQ(root.children.at(0).text, "\"x\ny\n");
  EXPECT_EQ(root.children.at(1).text, "q\"\\");
  EXPECT_EQ(root.children.at(2).kind, Kind::kScalar);
}

TEST(Yaml, ReadsWhatYamlCppAloneWouldRefuseOrMisread) {
  using namespace std::string_literals;
  for (const std::string& text :
       {"a: x\rb: y\r"s, "\uFEFF\uFEFFa: x\nb: y\n"s, "a: x\n\u00A0\nb: y\n"s,
        "a: x\n\t# note\nb: y\n"s, "\xFE\xFF\0a\0:\0 \0x\0\r\0b\0:\0 \0y"s}) {
    const YamlNode root = ParseYaml(text, "f.yaml");
    ASSERT_EQ(root.children.size(), 2) << Printable(text);
    EXPECT_EQ(root.children[0].key + root.children[0].text, "ax") << Printable(text);
    EXPECT_EQ(root.children[1].key + root.children[1].text, "by") << Printable(text);
  }
  EXPECT_THAT(Error("\xFE\xFF\0a\0:\0 \0'\0x\0\n"s), HasSubstr("quote that is never closed"));
}

TEST(Yaml, RefusesWhatYamlCppWouldMisread) {
  const std::pair<std::string, std::string> cases[] = {
      {"a:\n  b: 1\n  c: 2\n  b: 3\n", "f.yaml:4: a.b is already on line 2; write it once"},
      {"a: 1\n---\nb: 2\n", "f.yaml:2: a second document starts here"},
      {"  a: 1\nb: 2\n", "f.yaml:2: this does not belong to what is above"},
      {",", "f.yaml:1: this does not belong to what is above"},
      {"a: \"x\nb: 2\n", "f.yaml:1: a opens a quote that is never closed"},
      {"a: 'x''", "f.yaml:1: a opens a quote that is never closed"},
      {"a: &n \"x\\\"\n", "f.yaml:1: a opens a quote that is never closed"},
      {"a: \u201Cx\u201D\n", "f.yaml:1: a starts with a curly quote"},
      {"a: &x 1\nb: *x\n", "f.yaml:2: b uses an alias"},
      {"a: &x [*x]\n", "f.yaml:1: a uses an alias"},
      {"a: !vault x\n", "f.yaml:1: a has a tag"},
      {"a:\n\tb: 1\n", "f.yaml:2: a.b is indented with a tab; use spaces"},
      {"a:\n    b: 1\n\tc: 1\n", "f.yaml:3: this line is indented with a tab"},
      {"a:\n\u00A0\u00A0b: 1\n", "f.yaml:2: a.b is written with a no-break space"},
      {"a:\n  b:\u00A01\n", "f.yaml:2: a.b is written with a no-break space"},
      {"a: 1\n\x04\nb: 2\n", "f.yaml:2: the byte 0x04 is not text"},
      {"\xFF\xFEz", "f.yaml:1: the file is not valid UTF-16"},
      {"a:\n  [x]: 1\n", "f.yaml:2: a has a key that is empty or not text"},
      {"a: [1\n", "f.yaml:1: a is not valid YAML"},
      {"```yaml\na: 1\n```\n", "f.yaml:1: this line is not valid YAML at ```yaml"},
  };
  for (const auto& [text, error] : cases) EXPECT_THAT(Error(text), StartsWith(error));
}

TEST(Yaml, BoundsDepthAndSize) {
  EXPECT_THAT(Error(std::string(5000, '[') + std::string(5000, ']')), HasSubstr("levels deep"));
  std::string items;
  for (int i = 0; i < 20'000; ++i) items += "- x\n";
  EXPECT_THAT(Error(items), HasSubstr("over 20000 keys and values"));
}

TEST(Yaml, AnyPunctuationGivesATreeOrOnePrintableLine) {
  const std::vector<std::string> pieces = {
      "a", "b: ", "- ", "\n", "  ", "\t", "[", "]",  "{", "}",   ",",   "\"",   "'",    "\\",
      "#", "&x ", "*x", "!",  "|",  ">",  "%", "? ", ":", "---", "...", "\xFF", "\xC2", "\r"};
  for (unsigned seed = 0; seed < 5000; ++seed) {
    std::mt19937 random(seed);
    std::string text;
    for (size_t n = random() % 12; n > 0; --n) text += pieces[random() % pieces.size()];
    const std::string error = Error(text);
    ASSERT_EQ(Printable(error, 1000), error) << Printable(text);
    ASSERT_TRUE(error == "accepted" || error.starts_with("f.yaml:")) << Printable(text);
  }
}

TEST(YamlFile, SaysWhyItCannotBeRead) {
  const TempDir dir;
  const auto error = [](const std::string& path) { return Refusal([&] { ReadYamlFile(path); }); };
  EXPECT_EQ(error(dir.path()), dir.path() + ": is a directory; name a YAML file");
  EXPECT_EQ(error(dir / "no"), dir / "no: cannot be read: No such file or directory");
  EXPECT_EQ(error(dir.Write("fits", std::string(1 << 20, '#'))), "accepted");
  EXPECT_THAT(error(dir.Write("big", std::string((1 << 20) + 1, '#'))),
              StartsWith(dir / "big: is over 1 MiB"));
}

}  // namespace
}  // namespace gputally

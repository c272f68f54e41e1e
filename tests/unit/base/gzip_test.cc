#include "base/gzip.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "base/file.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

std::string Noise(size_t size) {
  std::mt19937 random(size);
  std::string text;
  while (text.size() < size) text += static_cast<char>(random());
  return text;
}

TEST(GzipFile, HasTheLatestTextWhetherItGrewOrShrank) {
  const TempDir temp;
  EXPECT_EQ(ReadGzipFile(temp / "file"), std::nullopt);
  for (const size_t size : {10, 4064, 4065, 100'000, 0, 5000}) {
    ASSERT_TRUE(OverwriteGzipFile(temp / "file", Noise(size), 0600));
    EXPECT_TRUE(ReadGzipFile(temp / "file") == Noise(size)) << size;
  }
  EXPECT_TRUE(OverwriteGzipFile(temp / "file", "", 0600, /*sync=*/true));
}

TEST(GzipFile, ALongTextThatRepeatsItselfTakesOneBlock) {
  const TempDir temp;
  ASSERT_TRUE(OverwriteGzipFile(temp / "file", std::string(50'000, 'x'), 0600));
  EXPECT_LE(std::filesystem::file_size(temp / "file"), 4096);
}

TEST(GzipFile, ATornWriteGivesNoText) {
  const TempDir temp;
  ASSERT_TRUE(OverwriteGzipFile(temp / "file", Noise(1000), 0600));
  const std::string before = ReadFile(temp / "file").value();
  ASSERT_TRUE(OverwriteGzipFile(temp / "file", Noise(1001), 0600));
  const std::string after = ReadFile(temp / "file").value();
  ASSERT_TRUE(ReplaceFile(temp / "file", after.substr(0, 512) + before.substr(512)));
  EXPECT_EQ(ReadGzipFile(temp / "file"), std::nullopt);
}

TEST(GzipFile, IsMadeAnewWhenItWasRemovedOrCutShort) {
  const TempDir temp;
  ASSERT_TRUE(OverwriteGzipFile(temp / "file", "first", 0600));
  std::filesystem::resize_file(temp / "file", 0);
  ASSERT_TRUE(OverwriteGzipFile(temp / "file", "second", 0600));
  EXPECT_EQ(ReadGzipFile(temp / "file"), "second");
  std::filesystem::remove(temp / "file");
  ASSERT_TRUE(OverwriteGzipFile(temp / "file", "third", 0600));
  EXPECT_EQ(ReadGzipFile(temp / "file"), "third");
}

}  // namespace
}  // namespace gputally

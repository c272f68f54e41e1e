#include "base/mapped_file.h"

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

TEST(MappedFile, HasTheLatestTextWhetherItGrewOrShrank) {
  const TempDir temp;
  MappedFile file(temp / "file", 0600);
  EXPECT_EQ(MappedFile::Read(temp / "file"), std::nullopt);
  for (const size_t size : {10, 4064, 4065, 100'000, 0, 5000}) {
    ASSERT_TRUE(file.Write(Noise(size)));
    EXPECT_TRUE(MappedFile::Read(temp / "file") == Noise(size)) << size;
  }
  EXPECT_TRUE(file.Sync());
}

TEST(MappedFile, ALongTextThatRepeatsItselfTakesOneBlock) {
  const TempDir temp;
  ASSERT_TRUE(MappedFile(temp / "file", 0600).Write(std::string(50'000, 'x')));
  EXPECT_EQ(std::filesystem::file_size(temp / "file"), 4096);
}

TEST(MappedFile, ATornWriteGivesNoText) {
  const TempDir temp;
  MappedFile file(temp / "file", 0600);
  ASSERT_TRUE(file.Write(std::string(1000, 'a')));
  const std::string before = ReadFile(temp / "file").value();
  ASSERT_TRUE(file.Write(std::string(1000, 'b')));
  const std::string after = ReadFile(temp / "file").value();
  ASSERT_TRUE(ReplaceFile(temp / "file", after.substr(0, 512) + before.substr(512)));
  EXPECT_EQ(MappedFile::Read(temp / "file"), std::nullopt);
}

TEST(MappedFile, IsMadeAnewWhenItWasRemovedOrCutShort) {
  const TempDir temp;
  MappedFile file(temp / "file", 0600);
  ASSERT_TRUE(file.Write("first"));
  std::filesystem::resize_file(temp / "file", 0);
  ASSERT_TRUE(file.Write("second"));
  EXPECT_EQ(MappedFile::Read(temp / "file"), "second");
  std::filesystem::remove(temp / "file");
  ASSERT_TRUE(file.Write("third"));
  EXPECT_EQ(MappedFile::Read(temp / "file"), "third");
}

}  // namespace
}  // namespace gputally

#include "base/line_writer.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>

#include "base/unique_fd.h"
#include "support/eventually.h"

namespace gputally {
namespace {

std::string Gap(uint64_t count) { return "dropped " + std::to_string(count) + "\n"; }

// The parameter holds the flags of the pipe's write end, which others may share and change.
class LinesToAPipe : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    int ends[2];
    ASSERT_EQ(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    read_end_ = UniqueFd(ends[0]);
    write_end_ = UniqueFd(ends[1]);
    ASSERT_EQ(fcntl(write_end_.get(), F_SETFL, GetParam()), 0);
  }

  // Gives the writer a line that the pipe cannot hold, and returns it once the writer has begun.
  std::string Jam(LineWriter& writer) {
    std::string line = std::string(fcntl(write_end_.get(), F_GETPIPE_SZ), 'x') + "\n";
    writer.Write(line);
    EXPECT_TRUE(Eventually([&] {
      int unread = 0;
      return ioctl(read_end_.get(), FIONREAD, &unread) == 0 && unread > 0;
    }));
    return line;
  }

  std::string Read(size_t size) {
    std::string text;
    EXPECT_TRUE(Eventually([&] {
      char buffer[65536];
      const ssize_t length = read(read_end_.get(), buffer, sizeof buffer);
      if (length > 0) text.append(buffer, length);
      return text.size() >= size;
    }));
    return text;
  }

  UniqueFd read_end_;
  UniqueFd write_end_;
};

TEST_P(LinesToAPipe, KeepTheirOrderAndAGapIsMarkedWhereItIs) {
  LineWriter writer(write_end_.get(), 2, Gap);
  const std::string expected = Jam(writer) + "a\nb\ndropped 3\n";
  for (const char* line : {"a\n", "b\n", "c\n", "d\n", "e\n"}) writer.Write(line);
  EXPECT_EQ(writer.dropped(), 3);
  EXPECT_FALSE(writer.Flush(std::chrono::milliseconds(1)));
  EXPECT_EQ(fcntl(write_end_.get(), F_GETFL) & O_NONBLOCK, GetParam());
  EXPECT_EQ(Read(expected.size()), expected);

  writer.Write("f\n");
  EXPECT_TRUE(writer.Flush(kPatience));
  EXPECT_EQ(Read(2), "f\n");
  EXPECT_EQ(writer.dropped(), 3);
}

TEST_P(LinesToAPipe, CountAsDroppedWhenTheReaderHasGone) {
  LineWriter writer(write_end_.get(), 2, Gap);
  read_end_ = {};
  writer.Write("a\n");
  writer.Write("b\n");
  EXPECT_TRUE(writer.Flush(kPatience));
  EXPECT_EQ(writer.dropped(), 2);
}

INSTANTIATE_TEST_SUITE_P(BlockingOrNot, LinesToAPipe, testing::Values(0, O_NONBLOCK));

}  // namespace
}  // namespace gputally

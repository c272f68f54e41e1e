#include "sources/allocations/job_map.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <map>

#include "sampler/owners/label.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Jobs = std::map<std::string, std::vector<std::string>>;

struct JobMapTest : testing::Test {
  JobMap Read() const { return ReadJobMap(folder.path(), FromUnixSeconds(1000)); }

  Jobs JobsByFile() const {
    Jobs jobs;
    for (const Allocation& each : Read().allocations)
      jobs[each.gpu].push_back(each.owner.slurm_job);
    return jobs;
  }

  TempDir folder;
};

TEST_F(JobMapTest, HasAJobALineForEachGpu) {
  folder.Write("0", "501\r\n\n 502 \n501\n");
  folder.Write("1.7", "bad\xff");
  folder.Write("2", "\n");
  folder.Write("slurm-3@77", "77");
  folder.Write(".being-written", "9\n");
  EXPECT_EQ(JobsByFile(),
            (Jobs{{"0", {"501", "502"}}, {"1.7", {"bad\xEF\xBF\xBD"}}, {"slurm-3", {"77"}}}));
  EXPECT_EQ(Read().failure, "");
}

TEST_F(JobMapTest, AFileFromWindowsWithCommentsReadsAsACleanOne) {
  folder.Write("0", "\xEF\xBB\xBF# By the prolog\r\n501 # Ada's\r\n  #502\r\n503 user=bob\r\n");
  EXPECT_EQ(JobsByFile(), (Jobs{{"0", {"501", "503"}}}));
  EXPECT_EQ(Read().failure, "");

  folder.Write("0", std::string("\xFF\xFE"
                                "5\0"
                                "0\0",
                                6));
  EXPECT_EQ(JobsByFile(), Jobs());
  EXPECT_THAT(Read().failure, HasSubstr("save it as UTF-8"));
}

TEST_F(JobMapTest, ALineMayCarryLabels) {
  folder.Write("0",
               "501 user=ada\taccount=\"physics\" sluid=s5K1KKYAYG5D00\n"
               "namespace=nlp pod=chat-0 container=main\n");
  const JobMap map = Read();
  ASSERT_EQ(map.allocations.size(), 2U);
  EXPECT_EQ(map.allocations[0].owner,
            (Owner{.user = "ada", .slurm_job = "501", .account = "physics"}));
  EXPECT_EQ(map.allocations[0].sluid, "s5K1KKYAYG5D00");
  EXPECT_EQ(
      map.allocations[1].owner,
      (Owner{.user = "unknown", .k8s_namespace = "nlp", .pod = "chat-0", .container = "main"}));
  EXPECT_EQ(map.failure, "");
}

TEST_F(JobMapTest, AWordAfterAJobsNumberIsItsUser) {
  folder.Write("0", "4711 4001\n4712\tada account=bio\nmy old job\n");
  const JobMap map = Read();
  ASSERT_EQ(map.allocations.size(), 3U);
  EXPECT_EQ(map.allocations[0].owner, (Owner{.user = "4001", .slurm_job = "4711"}));
  EXPECT_EQ(map.allocations[1].owner,
            (Owner{.user = "ada", .slurm_job = "4712", .account = "bio"}));
  EXPECT_EQ(map.allocations[2].owner.slurm_job, "my old job");
  EXPECT_EQ(map.failure, "");
}

TEST_F(JobMapTest, AWrongTimeIsNamedAndTheJobStillHoldsItsGpu) {
  for (const std::string word :
       {"refresh=2s", "refresh=1e300", "since_boot=-1", "since_boot=nan"}) {
    folder.Write("0", "501 " + word);
    EXPECT_EQ(JobsByFile(), (Jobs{{"0", {"501"}}}));
    EXPECT_THAT(Read().failure, HasSubstr(word + ", which is not in seconds"));
  }
}

TEST_F(JobMapTest, AWrongLabelIsNamedAndTheJobStillHoldsItsGpu) {
  folder.Write("0", "501 usr=ada\n");
  EXPECT_EQ(JobsByFile(), (Jobs{{"0", {"501"}}}));
  EXPECT_THAT(Read().failure, HasSubstr("has usr=ada, which is no owner label"));
  folder.Write("0", "501 user=ada user=bob\n");
  EXPECT_EQ(Read().allocations.at(0).owner.user, "ada");
  EXPECT_THAT(Read().failure, HasSubstr("repeats a label"));
}

TEST_F(JobMapTest, ALineLapsesAtItsTime) {
  folder.Write("0", "1 until=1001\n2 until=999\n");
  EXPECT_EQ(JobsByFile(), (Jobs{{"0", {"1"}}}));
  EXPECT_THAT(Read().failure, HasSubstr("time has run out"));
  folder.Write("0", "1 until=noon\n");
  EXPECT_EQ(JobsByFile(), Jobs());
  EXPECT_THAT(Read().failure, HasSubstr("seconds since 1970"));
}

TEST_F(JobMapTest, ReadsOnlyRegularFilesAndNamesTheOthers) {
  ASSERT_EQ(mkfifo((folder / "0").c_str(), 0600), 0);
  folder.Write("3", "7\n");
  EXPECT_THAT(Read().failure, HasSubstr("/0 is not a regular file"));
  std::filesystem::create_symlink(folder.Write("1/private", "text\n"), folder / "2");
  EXPECT_THAT(Read().failure, HasSubstr("/2 is a link"));
  EXPECT_EQ(JobsByFile(), (Jobs{{"3", {"7"}}}));
}

TEST_F(JobMapTest, IsBounded) {
  std::string many;
  for (int job = 0; job < 1000; ++job) many += std::to_string(job) + "\n";
  folder.Write("0", std::string(1000, 'x') + "\n" + std::string(1U << 20U, 'y'));
  for (int gpu = 1; gpu < 50; ++gpu) folder.Write(std::to_string(gpu), many);
  EXPECT_THAT(Read().failure, HasSubstr("has over 4096 jobs"));
  EXPECT_THAT(JobsByFile().at("0"), ElementsAre(std::string(kMaxLabelBytes, 'x')));
  EXPECT_EQ(JobsByFile().at("1").size(), 128U);
  EXPECT_EQ(Read().allocations.size(), 4096U);
}

TEST_F(JobMapTest, NamesAFolderThatCannotBeListed) {
  EXPECT_THAT([&] { ReadJobMap(folder / "absent", {}); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("absent: No such")));
}

}  // namespace
}  // namespace gputally

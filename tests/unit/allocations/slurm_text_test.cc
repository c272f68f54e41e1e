// The samples are Slurm 22.05's own output, with SLURM_TIME_FORMAT=%s-marker. In the forged ones,
// the marker that the job's text imitates has been made a wrong guess.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/file.h"
#include "sources/allocations/slurm_answer.h"
#include "sources/allocations/slurm_lists.h"

namespace gputally::slurm {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

std::string Sample(const std::string& name) {
  return ReadFile(GPUTALLY_SOURCE_DIR "/tests/unit/allocations/samples/" + name + ".txt").value();
}

Answer Parse(const std::string& text, std::string_view id, std::string_view node = "node1") {
  return ParseAnswer(text, id, "-marker", node);
}

std::vector<std::string> GpusOf(const Answer& answer) {
  std::vector<std::string> names;
  names.reserve(answer.gpus.size());
  for (const GivenGpu& gpu : answer.gpus) names.push_back(gpu.name);
  return names;
}

// The plain sample, with other lines in place of its "Nodes=" line.
std::string WithNodes(std::string_view lines) {
  std::string text = Sample("plain");
  const size_t start = text.find("     Nodes=");
  return text.replace(start, text.find('\n', start) - start, lines);
}

TEST(SlurmAnswer, GivesTheUserTheAccountAndTheGpus) {
  const Answer answer = Parse(Sample("plain"), "1");
  EXPECT_EQ(answer.owner, (Owner{.user = "bob", .slurm_job = "1", .account = "chem"}));
  EXPECT_THAT(GpusOf(answer), ElementsAre("slurm-0", "slurm-1"));
  EXPECT_FALSE(answer.over);
  EXPECT_THAT(GpusOf(Parse(Sample("typed-two"), "4")),
              ElementsAre("slurm-0", "slurm-2", "slurm-3"));
  EXPECT_THAT(GpusOf(Parse(Sample("shard"), "3")), ElementsAre("slurm-3"));
  EXPECT_THAT(Parse(Sample("no-gpu"), "5").gpus, IsEmpty());
  EXPECT_THAT(Parse(Sample("requeued-pending"), "12").gpus, IsEmpty());
}

TEST(SlurmAnswer, OfAJobThatHasEndedTellsOnlyHowManyGpusItHad) {
  for (const char* state : {"COMPLETING", "COMPLETED"}) {
    std::string text = WithNodes("     Nodes=node1 CPU_IDs=0 Mem=0 GRES=");
    text.replace(text.find("RUNNING"), 7, state);
    const size_t end = text.find(" EndTime=");
    text.replace(end, text.find(' ', end + 1) - end, " EndTime=1798000000-marker");
    const Answer answer = Parse(text, "1");
    EXPECT_TRUE(answer.over);
    EXPECT_THAT(GpusOf(answer), ElementsAre("untold-1-0", "untold-1-1"));
  }
}

TEST(SlurmAnswer, TellsWhichGpusAreUsedAndWhetherEveryJobHasACgroup) {
  EXPECT_THAT(UsedGpus("gpu:(null):2(IDX:0,3),gpu:h100:0(IDX:N/A),shard:0(0/4)  \n"),
              ElementsAre("slurm-0", "slurm-3"));
  EXPECT_TRUE(ContainsAllJobs("Prolog = x\nPrologFlags             = Alloc,Contain\n"));
  EXPECT_FALSE(ContainsAllJobs("PrologFlags             = (null)\n"));
}

TEST(SlurmAnswer, OfAWholeArrayIsReadForTheTaskThatHasItsId) {
  const Answer answer = Parse(Sample("array-by-parent-id"), "6");
  EXPECT_EQ(answer.owner.array_task, "6_9");
  EXPECT_THAT(GpusOf(answer), ElementsAre("slurm-2"));
  EXPECT_THAT([] { Parse(Sample("array-by-parent-id"), "8"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("not that job's record")));
}

TEST(SlurmAnswer, CannotBeForgedByTheJobsOwnText) {
  struct Case {
    const char* sample;
    const char* id;
    const char* user;
    const char* account;
  };
  for (const Case& each : {Case{"forged-name", "10", "unknown", "chem"},
                           {"forged-comment", "11", "bob", "chem"},
                           {"forged-account", "12", "bob", "x"},
                           {"forged-mcs", "15", "unknown", "chem"}}) {
    const Answer answer = Parse(Sample(each.sample), each.id);
    EXPECT_EQ(answer.owner,
              (Owner{.user = each.user, .slurm_job = each.id, .account = each.account}))
        << each.sample;
    EXPECT_EQ(answer.gpus.size(), 1U) << each.sample;
  }
}

TEST(SlurmAnswer, OfSeveralNodesIsReadForThisOne) {
  const std::string text = WithNodes(
      "     Nodes=gpu[01-03,10] CPU_IDs=0 Mem=0 GRES=gpu:1(IDX:0)\n"
      "     Nodes=gpu04 CPU_IDs=0 Mem=0 GRES=nic:1(IDX:0),gpu:2(IDX:1,3)");
  EXPECT_THAT(GpusOf(Parse(text, "1", "gpu02")), ElementsAre("slurm-0"));
  EXPECT_THAT(GpusOf(Parse(text, "1", "gpu04")), ElementsAre("slurm-1", "slurm-3"));
  EXPECT_THAT([&] { Parse(text, "1", "gpu2"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("owners.slurm_node")));
  EXPECT_EQ(Parse(Sample("plain"), "1", "an-alias").gpus.size(), 2U);
  EXPECT_FALSE(Parse(Sample("plain"), "1", "an-alias").names_node);
  EXPECT_TRUE(Parse(text, "1", "gpu02").names_node);
}

TEST(SlurmAnswer, TakesTheFormsOfLaterReleases) {
  const std::string shards =
      WithNodes("Nodes=node1 CPU_IDs=0 Mem=0 GRES=shard:a100:3(0/4,2/4,1/4)");
  EXPECT_THAT(GpusOf(Parse(shards, "1")), ElementsAre("slurm-1", "slurm-2"));
  EXPECT_EQ(Parse(Sample("plain"), "s5K1KKYAYG5D00").owner.slurm_job, "1");
  EXPECT_THAT([] { Parse(WithNodes("Nodes=node1 CPU_IDs=0 Mem=0 GRES=gpu(CNT:2)"), "1"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("does not say which")));
}

TEST(SlurmLists, AHostListHasExactlyItsNames) {
  for (const char* name : {"a08", "a10", "a20", "r2n8-ib", "solo"}) {
    EXPECT_TRUE(HasHost("a[08-10,20],r[1-2]n[1-8]-ib,solo", name)) << name;
  }
  for (const char* name : {"a8", "a11", "a010", "a", "r2n9-ib", "r2n8", "sol", ""}) {
    EXPECT_FALSE(HasHost("a[08-10,20],r[1-2]n[1-8]-ib,solo", name)) << name;
  }
  EXPECT_EQ(ParseRanges("0-60000"), std::nullopt);
  EXPECT_EQ(ParseRanges("3-1"), std::nullopt);
}

TEST(SlurmAnswer, HasAnEndOnlyOnceTheJobHasEnded) {
  std::string text = Sample("plain");
  EXPECT_EQ(Parse(text, "1").start, FromUnixSeconds(1798227094));
  text.replace(text.find("EndTime=Unknown"), 15, "EndTime=1798227100-marker");
  EXPECT_EQ(Parse(text, "1").end, std::nullopt);
  text.replace(text.find("RUNNING"), 7, "COMPLETING");
  EXPECT_EQ(Parse(text, "1").end, FromUnixSeconds(1798227100));
  EXPECT_FALSE(Parse(text, "1").over);
}

TEST(SlurmAnswer, AUserWhomTheNodeCannotLookUpGoesByNumber) {
  std::string text = Sample("plain");
  text.replace(text.find("bob(1001)"), 9, "nobody(4001)");
  EXPECT_EQ(Parse(text, "1").owner.user, "4001");
  EXPECT_EQ(UserLabel("4002(4002)"), "4002");
  EXPECT_EQ(UserLabel("other(4003)"), "4003");
  EXPECT_EQ(UserLabel("nobody(65534)"), "nobody");
}

TEST(SlurmAnswer, OtherOutputsTellWhatIsHiddenAndWhatTheNodeHas) {
  EXPECT_TRUE(ShowsAllJobs("PriorityType = x\nPrivateData             = none\n"));
  EXPECT_FALSE(ShowsAllJobs("PrivateData             = accounts,jobs\n"));
  EXPECT_FALSE(ShowsAllJobs(""));
  EXPECT_EQ(GresOfNode("NodeName=n1\n   Gres=gpu:a100:4(S:0-1)\n"), "gpu:a100:4(S:0-1)");
}

}  // namespace
}  // namespace gputally::slurm

#include "sources/allocations/slurm_gres.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/temp_dir.h"

namespace gputally::slurm {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Kind = SlurmOrder::Kind;

SlurmOrder OrderOf(std::string_view text, std::string_view node, std::string_view gres = "") {
  return OrderIn(ParseConf(text, "/nonexistent"), node, ParseDeclared(gres));
}

TEST(GresConf, GivesThisNodesFilesInOrder) {
  const SlurmOrder order = OrderOf(
      "# GPUs\r\nNodeName=other Name=gpu File=/dev/nvidia0\r\n"
      "nodename=n[1-4] Name=gpu Type=a100 \\\n  File=/dev/nvidia[1-2]\n"
      "Name = gpu Type=H100 File=/dev/nvidia5 # the new one\nName=shard Count=8 "
      "File=/dev/nvidia5\n",
      "n3");
  EXPECT_EQ(order.kind, Kind::kFiles);
  EXPECT_THAT(order.names, ElementsAre("nvidia1", "nvidia2", "nvidia5"));
  EXPECT_THAT(order.types, ElementsAre("a100", "a100", "h100"));
}

TEST(GresConf, FilesFollowTheTypesAndCountsOfTheNodesGres) {
  const char* text =
      "Name=gpu Type=t400 File=/dev/nvidia0\nName=gpu Type=a100 File=/dev/nvidia[1-3]\n"
      "Name=gpu Type=h100 File=/dev/nvidia5,/dev/nvidia4\n";
  EXPECT_THAT(OrderOf(text, "n1", "gpu:H100:2,shard:8,gpu:a100:2(S:0-1)").names,
              ElementsAre("nvidia5", "nvidia4", "nvidia1", "nvidia2"));
  EXPECT_THAT(OrderOf(text, "n1", "gpu:2").names, ElementsAre("nvidia0", "nvidia1"));
}

TEST(GresConf, EachValueOfAutoDetectHasItsOrderUnlessTheNodeSwitchesItOff) {
  const char* text =
      "AutoDetect=nvml\nNodeName=old AutoDetect=off Name=gpu File=/dev/nvidia[0-1]\n";
  EXPECT_EQ(OrderOf(text, "new").kind, Kind::kNvml);
  EXPECT_EQ(OrderOf(text, "old").kind, Kind::kFiles);
  EXPECT_EQ(OrderOf("AutoDetect=FULL", "n1").kind, Kind::kNvml);
  EXPECT_EQ(OrderOf("AutoDetect=full\nName=gpu File=/dev/nvidia[0-1]", "n1").kind, Kind::kNvml);
  EXPECT_EQ(OrderOf("AutoDetect=nvidia", "n1").kind, Kind::kNvidia);
  EXPECT_THAT(OrderOf("AutoDetect=rsmi", "n1").doubt, HasSubstr("rsmi"));
}

TEST(GresConf, SaysWhatItCannotTell) {
  for (const char* text : {"Name=gpu File=/dev/nvidia1,/dev/nvidia0",
                           "Name=gpu MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap21",
                           "NodeName=other Name=gpu File=/dev/nvidia0"}) {
    EXPECT_EQ(OrderOf(text, "n1").kind, Kind::kUnclear) << text;
  }
  EXPECT_THAT(ReadGres("/nonexistent/gres.conf", "n1").doubt, HasSubstr("No such file"));
  const TempDir etc;
  EXPECT_THAT(ReadGres(etc.Write("gres.conf", "Include more.conf"), "n1").doubt,
              HasSubstr("more.conf: No such file"));
  EXPECT_THAT(ReadGres(etc.Write("gres.conf", "Include gres.conf"), "n1").doubt,
              HasSubstr("without end"));
}

TEST(GresConf, AndSlurmConfAreReadThroughTheirIncludes) {
  const TempDir etc;
  etc.Write("queues/outer.conf", "INCLUDE queues/inner.conf\n");
  etc.Write("queues/inner.conf", "NodeName=n[1-2] AutoDetect=nvml\n");
  etc.Write("slurm.conf", "ClusterName=Big\ninclude %c-nodes.conf\n");
  etc.Write("big-nodes.conf",
            "NodeName=DEFAULT Gres=gpu:a100:3\nNodeName=n1 CPUs=8\nNodeName=n2 Gres=gpu\n");
  const std::string path = etc.Write("gres.conf", "include " + etc / "queues/outer.conf" + "\n");
  EXPECT_EQ(ReadGres(path, "n1").kind, Kind::kNvml);
  EXPECT_THAT(ReadGres(path, "n1").declared, ElementsAre(DeclaredGpus{"a100", 3}));
  EXPECT_THAT(ReadGres(path, "n2").declared, ElementsAre(DeclaredGpus{"", 1}));
}

TEST(SlurmRelease, TellsWhereMigInstancesStand) {
  for (const char* old : {"slurm-wlm 22.05.8\n", "slurm 23.02.6\n"}) {
    EXPECT_TRUE(InterleavesMig(old)) << old;
  }
  for (const char* other : {"slurm 23.02.7\n", "slurm 23.11.0-0rc1\n", "slurm 26.05.3\n", ""}) {
    EXPECT_FALSE(InterleavesMig(other)) << other;
  }
}

}  // namespace
}  // namespace gputally::slurm

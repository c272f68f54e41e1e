#include "sidecar/job_map_keeper.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <optional>

#include "support/eventually.h"
#include "support/temp_dir.h"
#include "unit/sidecar/grpc_server.h"
#include "unit/sidecar/replies.h"

namespace gputally {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Optional;
using namespace std::chrono_literals;

constexpr JobMapKeeper::Time kStart(1'000'000s);

class JobMapKeeperTest : public testing::Test {
 protected:
  JobMapKeeper Keeper(const std::string& own_pod = "") const {
    return {{.socket = files / "socket",
             .directory = files / "map",
             .own_pod = own_pod,
             .timeout = kPatience},
            kStart};
  }
  void StartKubelet(const std::string& reply) {
    kubelet.emplace(files / "socket", GrpcServer::Answer{.body = Framed(reply)});
  }
  // Without the sign of life.
  auto Names() const {
    auto names = ListDirectory(files / "map");
    if (names) std::erase(*names, "gputally-kubelet");
    return names;
  }
  std::string Text(const std::string& name) const {
    return ReadFile(files / ("map/" + name)).value_or("absent");
  }

  TempDir files;
  std::optional<GrpcServer> kubelet;
};

TEST_F(JobMapKeeperTest, RenewsTheLinesWhileTheKubeletAnswers) {
  StartKubelet(PodReply("a", "nvidia0/vgpu0") + PodReply("b", "nvidia0/vgpu1"));
  JobMapKeeper keeper = Keeper();
  ASSERT_TRUE(keeper.Refresh(kStart));
  ASSERT_TRUE(keeper.Refresh(kStart + 2s));
  EXPECT_THAT(Names(), Optional(ElementsAre("nvidia0")));
  EXPECT_EQ(Text("nvidia0"),
            "namespace=nlp pod=a container=main until=1000062 refresh=2\n"
            "namespace=nlp pod=b container=main until=1000062 refresh=2\n");
}

TEST_F(JobMapKeeperTest, APodThatEndsIsGoneAtOnce) {
  StartKubelet(PodReply("a", "nvidia0") + PodReply("b", "nvidia1"));
  JobMapKeeper keeper = Keeper();
  ASSERT_TRUE(keeper.Refresh(kStart));
  kubelet->Set({.body = Framed(PodReply("b", "nvidia1"))});
  ASSERT_TRUE(keeper.Refresh(kStart + 2s));
  EXPECT_THAT(Names(), Optional(ElementsAre("nvidia1")));
  kubelet->Set({.body = Framed("")});
  ASSERT_TRUE(keeper.Refresh(kStart + 4s));
  EXPECT_THAT(Names(), Optional(IsEmpty()));
  EXPECT_EQ(Text("gputally-kubelet"), "until=1000064\n");
}

TEST_F(JobMapKeeperTest, ARestartedKubeletLosesNothingWhileItLearnsOfItsPods) {
  const std::string all = PodReply("a", "nvidia0") + PodReply("own", "nvidia1");
  StartKubelet(all);
  JobMapKeeper keeper = Keeper("nlp/own");
  ASSERT_TRUE(keeper.Refresh(kStart));
  kubelet.reset();
  EXPECT_FALSE(keeper.Refresh(kStart + 10s));
  StartKubelet(PodReply("static", "nvidia2"));
  EXPECT_FALSE(keeper.Refresh(kStart + 20s));
  EXPECT_EQ(Text("nvidia0"), "namespace=nlp pod=a container=main until=1000060 refresh=2\n");
  kubelet->Set({.body = Framed(all)});
  EXPECT_TRUE(keeper.Refresh(kStart + 30s));
  EXPECT_EQ(Text("nvidia0"), "namespace=nlp pod=a container=main until=1000090 refresh=2\n");
}

TEST_F(JobMapKeeperTest, TheFolderExistsOnlyWhileAnAnswerCounts) {
  JobMapKeeper keeper = Keeper();
  EXPECT_FALSE(keeper.Refresh(kStart));
  EXPECT_EQ(Names(), std::nullopt);
  StartKubelet(PodReply("a", "nvidia0"));
  ASSERT_TRUE(keeper.Refresh(kStart + 10s));
  kubelet->Set({.body = Framed("\xff")});
  EXPECT_FALSE(keeper.Refresh(kStart + 69s));
  EXPECT_THAT(Names(), Optional(ElementsAre("nvidia0")));
  EXPECT_FALSE(keeper.Refresh(kStart + 70s));
  EXPECT_EQ(Names(), std::nullopt);
  StartKubelet(PodReply("a", "nvidia0"));
  EXPECT_TRUE(keeper.Refresh(kStart + 80s));
  EXPECT_THAT(Names(), Optional(ElementsAre("nvidia0")));
}

TEST_F(JobMapKeeperTest, APredecessorsFilesStayUntilTheFirstAnswerAndStrangersForGood) {
  files.Write("map/nvidia3.1", "namespace=nlp pod=old container=main until=1000030\n");
  files.Write("map/notes", "");
  JobMapKeeper keeper = Keeper();
  EXPECT_FALSE(keeper.Refresh(kStart));
  EXPECT_THAT(Names(), Optional(ElementsAre("notes", "nvidia3.1")));
  StartKubelet(PodReply("a", "nvidia0"));
  EXPECT_TRUE(keeper.Refresh(kStart + 2s));
  EXPECT_THAT(Names(), Optional(ElementsAre("notes", "nvidia0")));
  kubelet.reset();
  EXPECT_FALSE(keeper.Refresh(kStart + 1h));
  EXPECT_THAT(Names(), Optional(ElementsAre("notes")));
}

TEST_F(JobMapKeeperTest, WritesThroughNoLink) {
  const std::string other = files.Write("other", "kept");
  std::filesystem::create_directory(files / "map");
  std::filesystem::create_symlink(other, files / "map/nvidia0");
  std::filesystem::create_symlink(other, files / "map/.gputally-kubelet");
  StartKubelet(PodReply("a", "nvidia0"));
  EXPECT_TRUE(Keeper().Refresh(kStart));
  EXPECT_EQ(ReadFile(other), "kept");
  EXPECT_EQ(Text("nvidia0"), "namespace=nlp pod=a container=main until=1000060 refresh=2\n");
}

TEST_F(JobMapKeeperTest, APodThatComesAfterTheFirstAnswerIsDatedOnce) {
  StartKubelet(PodReply("a", "nvidia0"));
  JobMapKeeper keeper = Keeper();
  ASSERT_TRUE(keeper.Refresh(kStart));
  kubelet->Set({.body = Framed(PodReply("a", "nvidia0") + PodReply("b", "nvidia1"))});
  ASSERT_TRUE(keeper.Refresh(kStart));
  const std::string dated = Text("nvidia1");
  EXPECT_THAT(dated, testing::ContainsRegex(" since_boot=[0-9]+[.][0-9]+ "));
  ASSERT_TRUE(keeper.Refresh(kStart));
  EXPECT_EQ(Text("nvidia1"), dated);
  EXPECT_THAT(Text("nvidia0"), testing::Not(testing::HasSubstr("since_boot")));
}

}  // namespace
}  // namespace gputally

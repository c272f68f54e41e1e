#include "sidecar/holders.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "sidecar/device_names.h"
#include "unit/sidecar/replies.h"

namespace gputally {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Source = PodDevice::Source;

const std::string kUuid = "5f0c2a7e-93b1-4d68-a2c4-7e1b09d3f856";

PodDevice Plugin(const std::string& id, const std::string& resource = "nvidia.com/gpu") {
  return {Source::kDevicePlugin, resource, id};
}

PodDevice Dra(const std::string& id, const std::string& driver = "gpu.nvidia.com") {
  return {Source::kDra, driver, id};
}

Holders HoldersWith(const std::vector<PodDevice>& devices, const std::string& pod = "chat-0") {
  return HoldersOf(std::vector<Pod>{{"nlp", pod, {{"main", devices}}}});
}

TEST(PodList, ARealReplyNamesEveryHolder) {
  const std::vector<Pod> pods = ParsePodList(RealReply());
  EXPECT_EQ(pods.size(), 8);
  const std::string gpu = "GPU-00000000-0000-0000-0000-00000000000";
  const Holders holders = HoldersOf(pods);
  EXPECT_EQ(
      holders.lines,
      (HolderLines{{gpu + "0", {"namespace=nlp pod=notebook-open-idle container=jupyter"}},
                   {gpu + "1",
                    {"namespace=nlp pod=long-" + std::string(200, 'x') +
                     " container=a-long-container-name"}},
                   {gpu + "2", {"namespace=nlp pod=notebook-never-opens container=jupyter"}},
                   {gpu + "3", {"namespace=vision pod=train-7f44558d7c-k7xd4 container=trainer"}},
                   {gpu + "4",
                    {"namespace=nlp pod=slice-idle container=main",
                     "namespace=vision pod=slice-busy container=main"}},
                   {"MIG-00000000-0000-0000-0001-000000000005",
                    {"namespace=nlp pod=mig-a container=main"}}}));
  EXPECT_THAT(holders.left_out, IsEmpty());
}

TEST(PodList, AReplyThatIsCutInsideAPodIsRefused) {
  const std::string reply = PodReply("chat-0", "nvidia0");
  for (size_t size = 1; size < reply.size(); ++size) {
    EXPECT_THROW(ParsePodList(reply.substr(0, size)), std::runtime_error) << size;
  }
}

TEST(PodList, NoDamagedByteYieldsAFileThatIsNoDevice) {
  const std::string reply = RealReply();
  int refused = 0;
  for (size_t at = 0; at < reply.size(); ++at) {
    for (const char byte : {'\0', '\n', '/', '\xff'}) {
      std::string damaged = reply;
      damaged[at] = byte;
      try {
        for (const auto& [file, lines] : HoldersOf(ParsePodList(damaged)).lines) {
          ASSERT_TRUE(IsDeviceFile(file)) << file;
          for (const std::string& line : lines) ASSERT_EQ(line.find('\n'), std::string::npos);
        }
      } catch (const std::runtime_error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(PodList, FieldsOfALaterKubeletAreSkipped) {
  std::string reply;
  protozero::pbf_writer(reply).add_string(9, "new");
  protozero::pbf_writer(reply).add_uint64(1, 7);
  const std::vector<Pod> pods = ParsePodList(reply + PodReply("chat-0", "nvidia0"));
  ASSERT_EQ(pods.size(), 1);
  EXPECT_THAT(pods[0].containers.at(0).devices, ElementsAre(Plugin("nvidia0")));
}

TEST(DeviceNames, EachKnownFormHasItsFile) {
  const std::pair<PodDevice, std::string> cases[] = {
      {Plugin("GPU-" + kUuid), "GPU-" + kUuid},
      {Plugin("GPU-" + kUuid + "::12", "nvidia.com/gpu.shared"), "GPU-" + kUuid},
      {Plugin("GPU-" + kUuid, "nvidia.com/a100"), "GPU-" + kUuid},
      {Plugin("MIG-" + kUuid, "nvidia.com/mig-1g.10gb"), "MIG-" + kUuid},
      {Plugin("MIG-" + kUuid + "::0"), "MIG-" + kUuid},
      {Plugin(kUuid), kUuid},
      {Plugin("nvidia10"), "nvidia10"},
      {Plugin("nvidia0/vgpu1"), "nvidia0"},
      {Plugin("nvidia1/gi3"), "nvidia1.3"},
      {Plugin("nvidia1/gi13/vgpu0"), "nvidia1.13"},
      {Dra("gpu-7"), "nvidia7"}};
  for (const auto& [device, file] : cases) {
    EXPECT_EQ(NameOf(device).file, file) << device.id;
    EXPECT_TRUE(IsDeviceFile(file)) << file;
  }
}

TEST(Holders, OtherDevicesAreIgnoredInSilence) {
  const Holders holders = HoldersWith(
      {Plugin("0000:3b:00.2", "nvidia.com/hostdev"), Plugin(kUuid, "nvidia.com/GRID_T4-1Q"),
       Plugin("nvidia0", "example.com/gpu"), Dra("channel-0", "compute-domain.nvidia.com"),
       Dra("gpu-0", "gpu.example.com"), Dra("gpu-vfio-0")});
  EXPECT_THAT(holders.lines, IsEmpty());
  EXPECT_THAT(holders.left_out, IsEmpty());
}

TEST(Holders, AGpuThatCannotBeToldIsReportedAndNotGuessed) {
  for (const PodDevice& device :
       {Dra("gpu-0-mig-1g10gb-19-4"), Dra("gpu-"), Plugin("GPU-" + kUuid + "-3"), Plugin("0"),
        Plugin("MIG-GPU-" + kUuid + "/1/0"), Plugin("nvidia0/../x"), Plugin("nvidia0/gi"),
        Plugin("nvidia99999999999"), Plugin("")}) {
    const Holders holders = HoldersWith({device});
    EXPECT_THAT(holders.lines, IsEmpty()) << device.id;
    EXPECT_THAT(holders.unidentified, ElementsAre(testing::Key("unidentified-0")));
    EXPECT_THAT(holders.left_out,
                ElementsAre(AllOf(HasSubstr("pod nlp/chat-0"), HasSubstr(device.id))));
  }
}

TEST(Holders, TwoSlicesOfOneGpuAreOneLine) {
  EXPECT_EQ(HoldersWith({Plugin("nvidia0/vgpu0"), Plugin("nvidia0/vgpu1")}).lines,
            (HolderLines{{"nvidia0", {"namespace=nlp pod=chat-0 container=main"}}}));
}

TEST(Holders, ANameCannotAddAFieldOrALine) {
  for (const char* name : {"a user=root", "a\n501", ""}) {
    const Holders holders = HoldersWith({Plugin("nvidia0")}, name);
    EXPECT_THAT(holders.lines, IsEmpty());
    EXPECT_THAT(holders.left_out, ElementsAre(HasSubstr("no valid name")));
  }
}

// A pod with a DRA claim of its own on these GPUs.
Pod Claiming(const std::string& k8s_namespace, const std::string& name, std::string_view gpus) {
  Pod pod{k8s_namespace, name, {{"main"}}};
  for (const char gpu : gpus) {
    pod.containers[0].devices.push_back(
        {Source::kDra, "gpu.nvidia.com", std::string("gpu-") + gpu, name + "-claim"});
  }
  return pod;
}

struct AdminAccess : testing::Test {
  // Each GPU's number and the names of the pods that hold it.
  std::string Held(const std::vector<Pod>& pods) {
    admin.See(pods);
    holders = HoldersOf(pods, admin);
    std::string text;
    for (const auto& [file, lines] : holders.lines) {
      text += file.back();
      for (const std::string& line : lines) text += Split(line, " =").at(3);
    }
    return text;
  }

  AdminClaims admin{{"gpu-operator"}, "gputally/own"};
  Holders holders;
};

TEST_F(AdminAccess, AClaimInAnAdminNamespaceOrOfThisPodHoldsNothing) {
  EXPECT_EQ(Held({Claiming("gpu-operator", "m", "012"), Claiming("gputally", "own", "012"),
                  Claiming("nlp", "a", "01")}),
            "0a1a");
  EXPECT_THAT(holders.left_out, IsEmpty());
}

TEST_F(AdminAccess, AClaimOnEveryGpuBesideATenantsHoldsNothingFromThenOn) {
  const Pod monitor = Claiming("monitoring", "m", "012");
  EXPECT_EQ(Held({monitor, Claiming("nlp", "a", "0"), Claiming("nlp", "b", "1")}), "0a1b");
  EXPECT_EQ(Held({monitor}), "");
  EXPECT_EQ(Held({monitor, Claiming("nlp", "c", "012")}), "0c1c2c");
}

TEST_F(AdminAccess, TheOperatorsPodsAreToldByNameOnlyWhereClaimsOverlap) {
  EXPECT_EQ(Held({Claiming("ops", "nvidia-dra-validator-x", "0"), Claiming("nlp", "a", "01")}),
            "0a1a");
  EXPECT_EQ(Held({Claiming("nlp", "nvidia-dcgm", "0")}), "0nvidia-dcgm");
}

TEST_F(AdminAccess, TwoLikeClaimsAreNotGuessedAtUnlessTheyAreOneClaimOrShares) {
  std::vector<Pod> pods = {Claiming("nlp", "a", "0"), Claiming("nlp", "b", "0")};
  EXPECT_EQ(Held(pods), "");
  EXPECT_THAT(holders.unidentified, testing::SizeIs(1));
  EXPECT_THAT(holders.left_out, testing::Each(HasSubstr("--admin-namespaces")));
  PodDevice& second = pods[1].containers[0].devices[0];
  second.shared = true;
  EXPECT_EQ(Held(pods), "0ab");
  second = pods[0].containers[0].devices[0];
  EXPECT_EQ(Held(pods), "0ab");
}

}  // namespace
}  // namespace gputally

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "sampler/owners/cgroup.h"
#include "sampler/owners/label.h"

namespace gputally {

void PrintTo(const CgroupPlace& placement, std::ostream* out) {
  *out << fmt::format("job={} pod={} container={} unit={}", placement.slurm_job, placement.pod_uid,
                      placement.container_id, placement.unit);
}

namespace {

constexpr char kUid[] = "11111111-2222-3333-4444-555555555555";
constexpr char kHash[] = "0123456789abcdef0123456789abcdef";
constexpr char kId[] = "abcdef012345";

void ExpectAll(const CgroupPlace& expected, std::initializer_list<std::string_view> patterns) {
  for (const std::string_view pattern : patterns) {
    const std::string text = fmt::format(
        fmt::runtime(pattern), fmt::arg("id", kId + std::string(52, '9')),
        fmt::arg("outer", std::string(64, 'e')), fmt::arg("uid", kUid), fmt::arg("hash", kHash),
        fmt::arg("u_id", "11111111_2222_3333_4444_555555555555"),
        fmt::arg("user", "/user.slice/user-1200.slice/user@1200.service"));
    EXPECT_EQ(ParseCgroups(text), expected) << text;
    EXPECT_EQ(ParseCgroups(text + "\n"), expected) << text;
  }
}

TEST(Cgroups, NameASlurmJob) {
  ExpectAll({.slurm_job = "501"},
            {"7:freezer:/slurm/uid_1200/job_501/step_0/task_0",
             "7:freezer:/slurm_node7/uid_1200/job_501/step_0/task_0",
             "0::/system.slice/slurmstepd.scope/job_501/step_batch/user/task_0",
             "0::/system.slice/node7_slurmstepd.scope/job_501/step_batch/user/task_0",
             "0::/../../slurmstepd.scope/job_501/step_0/user/slurm/uid_1/job_9",
             ("9:pids:/system.slice/slurmd.service\n7:freezer:/slurm/uid_1200/job_501\n"
              "1:name=systemd:/system.slice/slurmd.service\n0::/system.slice/slurmd.service")});
  ExpectAll({.slurm_job = "s5K1KKYAYG5D00"},
            {"0::/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0/user/task_0"});
}

TEST(Cgroups, NameAPodAndItsContainer) {
  ExpectAll(
      {.pod_uid = kUid, .container_id = kId},
      {"0::/kubepods/burstable/pod{uid}/{id}", "0::/kubepods/burstable/pod{uid}/crio-{id}",
       "0::/kubepods/pod{uid}/{id}", "0::/../../../burstable/pod{uid}/{id}",
       "0::/custom/root/kubepods/besteffort/pod{uid}/{id} (deleted)",
       ("0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{u_id}.slice/"
        "cri-containerd-{id}.scope"),
       "0::/kubepods.slice/kubepods-pod{u_id}.slice/crio-{id}.scope/container",
       "0::/kubepods.slice/kubepods-pod{u_id}.slice/crio-conmon-{id}.scope",
       "0::/k8s.slice/k8s-kubepods.slice/k8s-kubepods-pod{u_id}.slice/docker-{id}.scope",
       "0::/system.slice/containerd.service/kubepods-burstable-pod{u_id}.slice:cri-containerd:{id}",
       ("0::/system.slice/docker-{outer}.scope/kubelet.slice/kubelet-kubepods-pod{u_id}.slice/"
        "cri-containerd-{id}.scope"),
       "0::/kubepods/pod{uid}/{outer}/kubepods/pod{hash}/{id}",
       "4:memory:/kubepods/pod{uid}/{id}\n0::/system.slice/containerd.service"});
  ExpectAll({.pod_uid = kHash, .container_id = kId},
            {"0::/kubepods/burstable/pod{hash}/{id}",
             "0::/kubepods.slice/kubepods-pod{hash}.slice/cri-containerd-{id}.scope"});
  ExpectAll({.pod_uid = kUid}, {"0::/kubepods/pod{uid}"});
}

TEST(Cgroups, NameTheInnermostContainer) {
  ExpectAll({.container_id = kId},
            {"0::/docker/{id}", "0::/system.slice/docker-{id}.scope", "0::/../{id}",
             "0::{user}/user.slice/libpod-{id}.scope/container",
             "0::{user}/user.slice/docker-{id}.scope", "0::/machine.slice/libpod-{id}.scope",
             "0::/system.slice/web.service/libpod-payload-{id}", "0::/docker/{outer}/docker/{id}",
             "0::/system.slice/docker-{id}.scope/system.slice/inner.service",
             "5:cpu:/docker/{outer}\n4:memory:/docker/{outer}/docker/{id}\n0::/docker/{outer}"});
}

TEST(Cgroups, NameAJobAndAContainerTogether) {
  ExpectAll({.slurm_job = "7", .container_id = kId},
            {"0::/system.slice/slurmstepd.scope/job_7/step_0/user/task_0/docker/{id}",
             "7:freezer:/slurm/uid_1200/job_7/step_0/{id}\n0::/system.slice/containerd.service"});
  ExpectAll({.slurm_job = "7", .pod_uid = kUid, .container_id = kId},
            {"0::/kubepods/pod{uid}/{id}/system.slice/slurmstepd.scope/job_7/step_0"});
  ExpectAll({.pod_uid = kUid, .container_id = kId},
            {"0::/system.slice/slurmstepd.scope/job_7/step_0/user/kubepods/pod{uid}/{id}"});
}

TEST(Cgroups, NameAUnitAsSystemctlDoes) {
  ExpectAll({.unit = R"(infer@big\x2dmodel.service)"},
            {R"(0::/system.slice/system-infer.slice/infer@big\x2dmodel.service)"});
  ExpectAll(
      {.unit = "cpu.service"},
      {"0::/system.slice/_cpu.service", "0::/system.slice/_cpu.service/sub/other.service",
       "4:memory:/system.slice/_cpu.service\n0::/", "0::/system.slice/_cpu.service/job_5/step_0"});
  ExpectAll({.unit = "a@b:c.service"}, {"0::/system.slice/a@b:c.service"});
  ExpectAll({.unit = "train.scope"}, {"0::/system.slice/train.scope"});
  ExpectAll({.unit = "slurmstepd.scope"}, {"0::/system.slice/slurmstepd.scope/system"});
}

TEST(Cgroups, OftenLeaveTheUserAlone) {
  ExpectAll({}, {"0::/user.slice/user-1200.slice/session-9.scope", "0::/", "0::/init.scope", "",
                 "no colons", "0:", "0::/docker/abc", "0::/podcast", "0::/tripod{uid}",
                 "0::/slurm/uid_1/job_x",
                 ("3:devices:/system.slice/ssh.service\n"
                  "1:name=systemd:/user.slice/user-1200.slice/session-9.scope")});
}

TEST(Cgroups, ThatAUserNamedAreNotBelieved) {
  ExpectAll({}, {"0::{user}/app.slice/slurmstepd.scope/job_502/step_0",
                 "0::{user}/slurm/uid_1200/job_501", "0::{user}/kubepods/pod{uid}/{id}",
                 "0::{user}/kubepods-pod{u_id}.slice/cri-containerd-{id}.scope",
                 "0::{user}/app.slice/infer.service"});
}

TEST(Cgroups, OfAnyShapeGiveBoundedValidText) {
  const std::string pieces[] = {"/",
                                "/",
                                ":",
                                "\n",
                                "0::",
                                "-",
                                "pod",
                                kUid,
                                "slurm",
                                "job_",
                                "7",
                                ".service",
                                ".scope",
                                ".slice:",
                                "\xff",
                                "\xc3\xa9",
                                std::string(64, 'a'),
                                std::string(250, '1')};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 3000; ++round) {
    std::string text = "0::";
    for (size_t n = random() % 16; n > 0; --n) text += pieces[random() % std::size(pieces)];
    const CgroupPlace found = ParseCgroups(text);
    for (const auto& part : {found.slurm_job, found.pod_uid, found.container_id, found.unit}) {
      ASSERT_LE(part.size(), kMaxLabelBytes) << text;
      ASSERT_EQ(part, RepairUtf8(part)) << text;
    }
  }
}

}  // namespace
}  // namespace gputally

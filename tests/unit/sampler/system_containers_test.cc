// The cgroups of containers that have an init system, and so units, of their own.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <string>

#include "sampler/owners/cgroup.h"

namespace gputally {
namespace {

std::string NameOf(const std::string& cgroups) {
  const CgroupPlace place = ParseCgroups(cgroups);
  return place.system_container + place.container_id + " " + place.unit;
}

TEST(SystemContainers, AreNamedTogetherWithTheUnitInside) {
  for (const std::string path :
       {"/lxc.payload.web-1", "/lxc.payload/web-1", "/lxc/web-1", "/lxc/web-1/ns",
        "/../lxc.payload.web-1", "/system.slice/lxc@web-1.service/lxc.payload.web-1",
        "/machine.slice/systemd-nspawn@web-1.service/payload",
        R"(/machine.slice/systemd-nspawn@web\x2d1.service/payload)",
        R"(/machine.slice/machine-web\x2d1.scope/payload)", "/machine.slice/web-1.scope/payload",
        R"(/machine.slice/machine-lxc\x2d4711\x2dweb\x2d1.scope/libvirt)",
        "/machine/web-1.libvirt-lxc"}) {
    EXPECT_EQ(NameOf("0::" + path + "/system.slice/infer.service"), "web-1 infer.service") << path;
    EXPECT_EQ(NameOf("0::" + path + "/user.slice/session-3.scope"), "web-1 ") << path;
    EXPECT_EQ(NameOf(fmt::format("4:memory:{0}\n1:name=systemd:{0}/a.service\n0::/", path)),
              "web-1 a.service")
        << path;
  }
}

TEST(SystemContainers, ThatAreNestedKeepBothNames) {
  EXPECT_EQ(NameOf("0::/lxc.payload.a/system.slice/lxd.service/lxc.payload.b/c.service"),
            "a/b c.service");
}

TEST(SystemContainers, GiveWayToAnApplicationContainerInside) {
  EXPECT_EQ(NameOf("0::/lxc.payload.a/system.slice/docker-" + std::string(64, 'e') + ".scope"),
            "eeeeeeeeeeee ");
}

TEST(SystemContainers, OfAUserHaveNoUnit) {
  EXPECT_EQ(NameOf("0::/user.slice/user@1200.service/run-1.scope/lxc.payload.a/infer.service"),
            "a ");
}

TEST(SystemContainers, AreNotVirtualMachinesOrTheHostsOwnServices) {
  EXPECT_EQ(NameOf(R"(0::/machine.slice/machine-qemu\x2d1\x2dvm.scope/libvirt)"),
            R"( machine-qemu\x2d1\x2dvm.scope)");
  EXPECT_EQ(NameOf("0::/system.slice/lxc.service"), " lxc.service");
  EXPECT_EQ(NameOf("0::/system.slice/machine-learning.scope"), " machine-learning.scope");
}

}  // namespace
}  // namespace gputally

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <fstream>

#include "parts.h"

namespace gputally::selftest {
namespace {

constexpr uint64_t kCopyBytes = uint64_t{64} << 20U;
// Single copies vary by a third on a healthy machine, so only the best of several counts.
constexpr int kCopies = 6;

// Memory on another socket would halve the speed. If this fails, the kernel's own choice stands.
void PreferMemoryNear(const Gpu& gpu) {
  std::string address(32, '\0');
  Require(gpu.driver().DeviceGetPCIBusId(address.data(), 31, gpu.device()));
  address.resize(address.find('\0'));
  for (char& c : address) c = static_cast<char>(std::tolower(c));
  int node = -1;
  std::ifstream("/sys/bus/pci/devices/" + address + "/numa_node") >> node;
  if (node < 0 || node >= 64) return;
  const uint64_t mask = uint64_t{1} << static_cast<unsigned>(node);
  syscall(SYS_set_mempolicy, MPOL_PREFERRED, &mask, 65);
}

double BytesPerSecond(const Gpu& gpu, const std::function<void()>& copy) {
  double least = gpu.Time(copy);
  for (int i = 1; i < kCopies; ++i) least = std::min(least, gpu.Time(copy));
  return static_cast<double>(kCopyBytes) / least;
}

void CopyToPeer(const std::vector<Gpu>& gpus, const std::vector<Block>& blocks, size_t from,
                size_t to) {
  const cuda::Driver& driver = gpus[from].driver();
  int can_reach = 0;
  Require(driver.DeviceCanAccessPeer(&can_reach, gpus[from].device(), gpus[to].device()));
  if (can_reach == 0) return;
  int over_nvlink = 0;
  Require(driver.DeviceGetP2PAttribute(&over_nvlink, cuda::kPairHasNativeAtomics,
                                       gpus[from].device(), gpus[to].device()));
  Tell("pair", from, to, over_nvlink);
  gpus[from].Use();
  const cuda::Result enabled = driver.CtxEnablePeerAccess(gpus[to].context(), 0);
  if (enabled != cuda::kPeerAccessAlreadyEnabled) Require(enabled);
  const Pattern pattern = Pattern::Random(from * gpus.size() + to);
  gpus[from].Fill(blocks[from], pattern, 0);
  const double speed = BytesPerSecond(gpus[from], [&] {
    Require(driver.MemcpyPeer(blocks[to].address, gpus[to].context(), blocks[from].address,
                              gpus[from].context(), kCopyBytes));
  });
  gpus[to].Use();
  Mismatches found;
  gpus[to].Verify(blocks[to], pattern, 0, found);
  if (found.count > 0) Tell("wrong", Describe(found));
  Tell("figure", "peer_copy", speed);
}

}  // namespace

HostCopyPart::HostCopyPart(const Gpu& gpu) : gpu_(gpu), block_(gpu.Allocate(kCopyBytes)) {
  PreferMemoryNear(gpu);
  void* host = nullptr;
  Require(gpu.driver().MemHostAlloc(&host, kCopyBytes, 0));
  host_ = static_cast<uint64_t*>(host);
}

// Each way has its own data, so that a fault is told for the way that has it.
void HostCopyPart::Run(uint64_t round, bool plants_fault) const {
  constexpr uint64_t kWords = kCopyBytes / sizeof *host_;
  Tell("stage", "host copy");
  const cuda::Driver& driver = gpu_.driver();
  const Pattern there = Pattern::Random(round);
  for (uint64_t i = 0; i < kWords; ++i) host_[i] = there.WordAt(8 * i);
  if (plants_fault) host_[kWords / 2] ^= 0x10U;
  Tell("figure", "copy_to_gpu", BytesPerSecond(gpu_, [&] {
         Require(driver.MemcpyHtoD_v2(block_.address, host_, kCopyBytes));
       }));
  Mismatches found;
  gpu_.Verify(block_, there, 0, found);
  if (found.count > 0) Tell("wrong", "a copy to the GPU has", Describe(found));

  const Pattern back = there.Inverse();
  gpu_.Fill(block_, back, 0);
  Tell("figure", "copy_from_gpu", BytesPerSecond(gpu_, [&] {
         Require(driver.MemcpyDtoH_v2(host_, block_.address, kCopyBytes));
       }));
  found = {};
  for (uint64_t i = 0; i < kWords; ++i) {
    const uint64_t bits = host_[i] ^ back.WordAt(8 * i);
    if (bits != 0) found = {found.count + 1, 8 * i, bits};
  }
  if (found.count > 0) Tell("wrong", "a copy from the GPU has", Describe(found));
}

void CopyBetweenPeers(const std::vector<Gpu>& gpus) {
  std::vector<Block> blocks;
  for (const Gpu& gpu : gpus) {
    gpu.Use();
    blocks.push_back(gpu.Allocate(kCopyBytes));
  }
  // Two GPUs are one pair, and more are a ring.
  const size_t pairs = gpus.size() == 2 ? 1 : gpus.size();
  for (size_t i = 0; i < pairs; ++i) {
    CopyToPeer(gpus, blocks, i, (i + 1) % gpus.size());
    CopyToPeer(gpus, blocks, (i + 1) % gpus.size(), i);
  }
}

}  // namespace gputally::selftest

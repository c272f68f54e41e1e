// A fake CUDA driver. Its GPUs are those in CUDA_VISIBLE_DEVICES, or else two. It does the work of
// each kernel on the CPU, by the kernel's name, and so shows nothing about the PTX. Its clock moves
// only by the work that it is given, so every speed is the same at each run.
//
//   FAKE_CUDA_FAULTS  words, each a fault of all GPUs, or UUID:FAULT for one
//   FAKE_CUDA_DIR     where it writes `log`, and where the fault `gate` waits for the file `open`

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "collectors/sources/cuda/driver.h"
#include "selftest/known_answers.h"

namespace gputally::cuda {

struct OpaqueEvent {
  double time = 0;
};

struct OpaqueKernel {
  std::string name;
};

struct OpaqueContext {
  Device device = 0;
};

namespace {

constexpr double kPeakBytesPerSecond = 2 * 2619e6 * 5120 / 8;
constexpr size_t kFreeBytes = 100U << 20U;

struct State {
  Device current = 0;
  double now = 0;
  size_t allocated = 0;
};

State& TheState() {
  static State state;
  return state;
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> WordsIn(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

std::vector<std::string> Uuids() {
  const std::vector<std::string> visible = WordsIn(Variable("CUDA_VISIBLE_DEVICES"));
  return visible.empty() ? std::vector<std::string>{"first", "second"} : visible;
}

bool Has(const std::string& fault, Device device = TheState().current) {
  return std::ranges::any_of(WordsIn(Variable("FAKE_CUDA_FAULTS")), [&](const std::string& word) {
    return word == fault || word == Uuids().at(device) + ':' + fault;
  });
}

std::string InDirectory(const std::string& name) { return Variable("FAKE_CUDA_DIR") + '/' + name; }

void Log(const char* what) {
  std::ofstream(InDirectory("log"), std::ios::app)
      << Uuids().at(TheState().current) + ' ' + what + '\n';
}

void* At(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void Sicken() {
  const bool is_first_time = access(InDirectory("hung").c_str(), F_OK) != 0;
  if (Has("hang") || (Has("hang_once") && is_first_time)) {
    std::ofstream(InDirectory("hung")).close();
    while (true) pause();
  }
  if (Has("crash")) raise(SIGKILL);
  while (Has("gate") && access(InDirectory("open").c_str(), F_OK) != 0) usleep(2000);
}

void RunOnMemory(bool fills, const std::vector<uint64_t>& parameters) {
  auto* words = static_cast<uint64_t*>(At(parameters[0]));
  const uint64_t bytes = parameters[1];
  const selftest::Pattern pattern{parameters[3], static_cast<uint32_t>(parameters[4]),
                                  parameters[5]};
  for (uint64_t offset = 0; offset < bytes; offset += 8) {
    const uint64_t word = pattern.WordAt(parameters[2] + offset);
    if (fills) words[offset / 8] = word;
    if (words[offset / 8] == word) continue;
    auto* found = static_cast<selftest::Mismatches*>(At(parameters[6]));
    *found = {found->count + 1, offset, words[offset / 8] ^ word};
  }
  // One cell is stuck at 1. The buffer for copies has origin 0.
  if (fills && parameters[2] != 0 && Has("stuck_bit")) words[512] |= 4U;
  TheState().now +=
      static_cast<double>(bytes) / (kPeakBytesPerSecond * (Has("slow_memory") ? 0.3 : 0.92));
}

void RunOnSms(const std::string& name, unsigned blocks, const std::vector<uint64_t>& parameters) {
  const selftest::Range range{"", parameters[3], parameters[4], parameters[5]};
  uint64_t sum = range.keep;
  if (name == "fp32") sum = selftest::KnownSum<float>(range);
  if (name == "fp64") sum = selftest::KnownSum<double>(range);
  if (name == "integer") sum = selftest::KnownSum<uint32_t>(range);
  const uint64_t repeats = parameters[1];
  const uint64_t wrong_sm = Has("bad_" + name) ? 77 : parameters[6];
  const uint64_t slow_sm = Has("slow_sm") ? 5 : parameters[7];
  const bool all_are_wrong = name == "fp32" && Has("all_sms_bad");
  auto* results = static_cast<selftest::BlockResult*>(At(parameters[0]));
  uint64_t most = 0;
  for (uint64_t sm = 0; sm < blocks; ++sm) {
    const bool is_wrong = sm == wrong_sm || all_are_wrong;
    results[sm] = {repeats * sum + (is_wrong ? 1 : 0), repeats * (sm == slow_sm ? 75'000 : 25'000),
                   sm};
    most = std::max(most, results[sm].cycles);
  }
  const double hertz = 1.98e9 * (Has("low_clock") ? 0.4 : Has("tired") ? 0.7 : 1);
  TheState().now += static_cast<double>(most) / hertz;
}

void Copy(void* to, const void* from, size_t bytes, double speed) {
  std::memcpy(to, from, bytes);
  TheState().now += static_cast<double>(bytes) / speed;
}

void CopyWithHost(void* to, const void* from, size_t bytes) {
  if (bytes > 1U << 20U) Log("copies");
  Copy(to, from, bytes, Has("slow_link") ? 12e9 : 52e9);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Result cuInit(unsigned /*flags*/) { return Has("not_ready") ? 802 : kSuccess; }

Result cuDeviceGetCount(int* count) {
  *count = static_cast<int>(Uuids().size());
  return kSuccess;
}

Result cuDeviceGet(Device* device, int ordinal) {
  *device = ordinal;
  return Has("lost", ordinal) ? 999 : kSuccess;
}

Result cuDeviceGetName(char* name, int size, Device /*device*/) {
  const bool is_hostile = Has("hostile_name");
  std::memset(name, is_hostile ? 'x' : '\0', size);
  std::ranges::copy(std::string_view(is_hostile ? "a\nerror forged\nend\n" : "Stand-in GPU"), name);
  return kSuccess;
}

Result cuDeviceGetUuid(Uuid* uuid, Device device) {
  for (int i = 0; i < 16; ++i) uuid->bytes[i] = i == 0 ? device : i * 0x11;
  return kSuccess;
}

Result cuDeviceGetPCIBusId(char* text, int /*size*/, Device /*device*/) {
  std::ranges::copy("FFFF:FF:1F.7", text);
  return kSuccess;
}

Result cuDeviceTotalMem_v2(size_t* bytes, Device /*device*/) {
  *bytes = 85017493504;
  return kSuccess;
}

// No two have the same value, so that a mix-up shows.
Result cuDeviceGetAttribute(int* value, Attribute attribute, Device device) {
  using enum Attribute;
  const std::map<Attribute, int> values = {{kMajor, 9},
                                           {kMinor, 4},
                                           {kSharedMemoryPerBlock, 49152},
                                           {kRegistersPerBlock, 65536},
                                           {kWarpSize, 32},
                                           {kMaxPitch, 2147483646},
                                           {kMaxThreadsPerBlock, 1024},
                                           {kMaxBlockX, 1023},
                                           {kMaxBlockY, 1022},
                                           {kMaxBlockZ, 64},
                                           {kMaxGridX, 2147483647},
                                           {kMaxGridY, 65535},
                                           {kMaxGridZ, 65534},
                                           {kConstantMemory, 32768},
                                           {kTextureAlignment, 512},
                                           {kMultiprocessors, 132 + device},
                                           {kUnifiedAddressing, 2},
                                           {kL2Cache, 52428800},
                                           {kMemoryBusBits, 5120},
                                           {kMaxThreadsPerMultiprocessor, 2048},
                                           {kClockKilohertz, 1980000 + device},
                                           {kMemoryClockKilohertz, 2619000},
                                           {kOverlap, 1},
                                           {kKernelTimeout, 0}};
  if (!values.contains(attribute) || (attribute == kClockKilohertz && Has("no_clock"))) return 1;
  *value = values.at(attribute);
  return kSuccess;
}

Result cuDeviceCanAccessPeer(int* can, Device /*from*/, Device /*to*/) {
  *can = Has("no_peers") ? 0 : 1;
  return kSuccess;
}

Result cuDeviceGetP2PAttribute(int* value, int /*attribute*/, Device /*from*/, Device /*to*/) {
  *value = 1;
  return kSuccess;
}

Result cuDevicePrimaryCtxRetain(Context* context, Device device) {
  *context = new OpaqueContext{device};
  return kSuccess;
}

Result cuCtxSetCurrent(Context context) {
  TheState().current = context->device;
  return kSuccess;
}

Result cuCtxSynchronize() { return Has("ecc_error") ? 214 : kSuccess; }
Result cuCtxEnablePeerAccess(Context /*peer*/, unsigned /*flags*/) { return kSuccess; }

Result cuEventCreate(Event* event, unsigned /*flags*/) {
  *event = new OpaqueEvent;
  return kSuccess;
}

Result cuEventRecord(Event event, Stream /*stream*/) {
  event->time = TheState().now;
  return kSuccess;
}

Result cuEventElapsedTime(float* milliseconds, Event from, Event to) {
  *milliseconds = static_cast<float>(1e3 * (to->time - from->time));
  return kSuccess;
}

Result cuModuleLoadData(Module* module, const void* text) {
  *module = static_cast<Module>(const_cast<void*>(text));
  return kSuccess;
}

Result cuModuleGetFunction(Kernel* kernel, Module /*module*/, const char* name) {
  static std::map<std::string, OpaqueKernel> kernels;
  *kernel = &(kernels[name] = {name});
  return kSuccess;
}

Result cuLaunchKernel(Kernel kernel, unsigned blocks, unsigned, unsigned, unsigned, unsigned,
                      unsigned, unsigned, Stream, void** pointers, void**) {
  Log("runs");
  Sicken();
  const std::string& name = kernel->name;
  std::vector<uint64_t> parameters(name == "fill" ? 6 : name == "verify" ? 7 : 8);
  for (size_t i = 0; i < parameters.size(); ++i)
    parameters[i] = *static_cast<uint64_t*>(pointers[i]);
  parameters.size() < 8 ? RunOnMemory(name == "fill", parameters)
                        : RunOnSms(name, blocks, parameters);
  return kSuccess;
}

Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  TheState().allocated = 0;
  *free = *total = kFreeBytes;
  return kSuccess;
}

Result cuMemAlloc_v2(Address* address, size_t bytes) {
  if (Has("little_memory") && TheState().allocated + bytes > kFreeBytes * 7 / 10)
    return kOutOfMemory;
  TheState().allocated += bytes;
  *address = reinterpret_cast<Address>(std::malloc(bytes));
  return kSuccess;
}

Result cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  *memory = std::malloc(bytes);
  return kSuccess;
}

Result cuMemsetD8_v2(Address address, unsigned char byte, size_t bytes) {
  std::memset(At(address), byte, bytes);
  return kSuccess;
}

Result cuMemcpyHtoD_v2(Address to, const void* from, size_t bytes) {
  CopyWithHost(At(to), from, bytes);
  return kSuccess;
}

Result cuMemcpyDtoH_v2(void* to, Address from, size_t bytes) {
  CopyWithHost(to, At(from), bytes);
  return kSuccess;
}

Result cuMemcpyPeer(Address to, Context target, Address from, Context source, size_t bytes) {
  const auto either_has = [&](const char* fault) {
    return Has(fault, target->device) || Has(fault, source->device);
  };
  if (either_has("peer_error")) return 214;
  Copy(At(to), At(from), bytes, either_has("slow_peer") ? 120e9 : 360e9);
  if (either_has("bad_peer")) *static_cast<unsigned char*>(At(to)) ^= 1U;
  return kSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace gputally::cuda

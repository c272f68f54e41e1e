#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "kernels.h"
#include "parts.h"

namespace gputally::selftest {

struct SmPart::Unit {
  const char* name;  // Of its kernel, and of its figure.
  const char* title;
  unsigned threads;
  uint64_t repeats;                     // For about 4 ms on an H100. Odd, so that no error cancels.
  double operations;                    // Of one SM in one repeat.
  uint64_t (*known_sum)(const Range&);  // Null where the rounding is NVIDIA's own.
  std::array<Range, 4> ranges;          // No result in them is infinite or NaN.
};

namespace {

constexpr uint64_t kNoSm = ~uint64_t{0};
constexpr uint64_t kPlantedSm = 1;
constexpr uint64_t kHeatingFactor = 7;  // A longer launch leaves the GPU less time to rest.
constexpr double kArithmeticOperations = 6.0 * kSteps * kArithmeticThreads;
constexpr uint64_t kNoFp64Exponent = 0x800fffffffffffff;

constexpr SmPart::Unit kFp32 = {"fp32",
                                "FP32",
                                kArithmeticThreads,
                                255,
                                kArithmeticOperations,
                                KnownSum<float>,
                                {{{"numbers near 1", 0x807fffff, 0x3f800000, 0x3f800000},
                                  {"huge numbers", 0x807fffff, 0x5d800000, 0x7b800000},
                                  {"subnormal numbers", 0x807fffff, 0x1f000000, 0},
                                  {"numbers of mixed size", 0x8fffffff, 0x30000000, 0x30000000}}}};
constexpr SmPart::Unit kFp64 = {
    "fp64",
    "FP64",
    kArithmeticThreads,
    101,
    kArithmeticOperations,
    KnownSum<double>,
    {{{"numbers near 1", kNoFp64Exponent, 0x3ff0000000000000, 0x3ff0000000000000},
      {"huge numbers", kNoFp64Exponent, 0x5f30000000000000, 0x7e70000000000000},
      {"subnormal numbers", kNoFp64Exponent, 0x1fe0000000000000, 0},
      {"numbers of mixed size", 0x83ffffffffffffff, 0x3c00000000000000, 0x3c00000000000000}}}};
constexpr SmPart::Unit kInteger = {"integer",
                                   "integer",
                                   kArithmeticThreads,
                                   255,
                                   kArithmeticOperations,
                                   KnownSum<uint32_t>,
                                   {{{"any numbers", 0xffffffff, 0, 0},
                                     {"small numbers", 0x00ffffff, 0, 0},
                                     {"huge numbers", 0xffffffff, 0xff000000, 0xff000000},
                                     {"sparse bits", 0x55555555, 0, 0}}}};
// Each operand is a pair of halves.
constexpr SmPart::Unit kTensor = {"tensor",
                                  "tensor",
                                  kTensorThreads,
                                  1201,
                                  2.0 * 16 * 16 * 16 * kProductsPerRepeat* kTensorThreads / 32,
                                  nullptr,
                                  {{{"numbers near 1", 0x87ff87ff, 0x38003800, 0},
                                    {"huge numbers", 0x83ff83ff, 0x78007800, 0},
                                    {"subnormal numbers", 0x83ff83ff, 0, 0},
                                    {"numbers of mixed size", 0xbfffbfff, 0, 0}}}};

uint64_t CommonestSum(const std::vector<BlockResult>& results) {
  std::map<uint64_t, int> counts;
  for (const BlockResult& result : results) ++counts[result.sum];
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

// "SM 7 gives", "SM 7 and 2 more give".
std::string SmsGive(const std::set<uint64_t>& sms) {
  const std::string first = "SM " + std::to_string(*sms.begin());
  return sms.size() == 1 ? first + " gives"
                         : first + " and " + std::to_string(sms.size() - 1) + " more give";
}

}  // namespace

SmPart::SmPart(const Gpu& gpu)
    : gpu_(gpu),
      sms_(gpu[cuda::Attribute::kMultiprocessors]),
      results_(gpu.Allocate(sms_ * sizeof(BlockResult))) {}

void SmPart::Run(Planted planted) {
  Measure(kFp32, planted);
  Measure(kFp64, {});
  Measure(kInteger, {});
  if (gpu_.has_tensor_cores()) Measure(kTensor, {});
}

void SmPart::HeatUntil(std::chrono::steady_clock::time_point end) {
  const Unit& unit = gpu_.has_tensor_cores() ? kTensor : kFp32;
  for (double seconds = 0; std::chrono::steady_clock::now() < end;) {
    Tell("stage", unit.title);
    Launch(unit, unit.ranges.front(), kHeatingFactor * unit.repeats, {}, seconds);
  }
}

std::vector<BlockResult> SmPart::Launch(const Unit& unit, const Range& range, uint64_t repeats,
                                        Planted planted, double& seconds) {
  Require(gpu_.driver().MemsetD8_v2(results_.address, 0, results_.bytes));
  seconds =
      gpu_.Run(unit.name, sms_, unit.threads,
               {results_.address, repeats, 0, range.keep, range.factor, range.addend,
                planted.wrong_bit ? kPlantedSm : kNoSm, planted.slow_sm ? kPlantedSm : kNoSm});
  std::vector<BlockResult> results(sms_);
  Require(gpu_.driver().MemcpyDtoH_v2(results.data(), results_.address, results_.bytes));
  if (unit.known_sum != nullptr && !known_sums_.contains(&range))
    known_sums_[&range] = unit.known_sum(range);
  const uint64_t right =
      unit.known_sum != nullptr ? repeats * known_sums_.at(&range) : CommonestSum(results);
  std::set<uint64_t> wrong;
  for (const BlockResult& result : results) {
    if (result.sum != right) wrong.insert(result.sm);
  }
  if (!wrong.empty()) Tell("wrong", SmsGive(wrong), "wrong", unit.title, "answers for", range.name);
  return results;
}

// An idle GPU puts one block on each SM. Each figure is the best of the launches, so that a
// desktop's occasional drawing spoils none.
void SmPart::Measure(const Unit& unit, Planted planted) {
  Tell("stage", unit.title);
  std::map<uint64_t, uint64_t> least_cycles;  // By SM.
  for (const Range& range : unit.ranges) {
    double seconds = 0;
    std::map<uint64_t, uint64_t> cycles;
    uint64_t most = 0;
    for (const BlockResult& result : Launch(unit, range, unit.repeats, planted, seconds)) {
      cycles[result.sm] = result.cycles;
      most = std::max(most, result.cycles);
    }
    if (cycles.size() < sms_) continue;
    for (const auto& [sm, count] : cycles) {
      uint64_t& least = least_cycles.try_emplace(sm, count).first->second;
      least = std::min(least, count);
    }
    Tell("figure", unit.name, unit.operations * static_cast<double>(unit.repeats * sms_) / seconds);
    if (&unit == &kFp32) Tell("figure", "clock", static_cast<double>(most) / seconds);
  }
  if (least_cycles.empty())
    return Tell("skipped", "the", unit.title, "work did not reach every SM");
  std::vector<std::pair<uint64_t, uint64_t>> ranked;
  ranked.reserve(least_cycles.size());
  for (const auto& [sm, cycles] : least_cycles) ranked.emplace_back(cycles, sm);
  std::ranges::sort(ranked);
  const auto& [cycles, sm] = ranked.back();
  const auto median = ranked[(ranked.size() - 1) / 2].first;
  Tell("slowest", unit.title, sm, static_cast<double>(median) / static_cast<double>(cycles));
}

}  // namespace gputally::selftest

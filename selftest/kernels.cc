#include "kernels.h"

#include <initializer_list>
#include <string_view>
#include <utility>

#include "known_answers.h"

namespace gputally::selftest {
namespace {

using Blanks = std::initializer_list<std::pair<std::string_view, std::string>>;

std::string Filled(std::string text, Blanks blanks) {
  for (const auto& [blank, value] : blanks) {
    for (size_t at = 0; (at = text.find(blank, at)) != std::string::npos; at += value.size())
      text.replace(at, blank.size(), value);
  }
  return text;
}

// Each thread takes 16 bytes at a time. w0 and w1 are the words that belong at `offset`.
constexpr char kMemoryKernel[] = R"(
.visible .entry <name>(.param .u64 p_address, .param .u64 p_bytes, .param .u64 p_origin,
    .param .u64 p_factor, .param .u64 p_shift, .param .u64 p_flip<more>) {
  .reg .pred p;
  .reg .b32 block, blocks, thread, threads, shift;
  .reg .b64 address, bytes, origin, factor, flip, offset, stride, place, t, w0, w1, r0, r1;
  .reg .b64 count, where, bits;
  ld.param.u64 address, [p_address];
  cvta.to.global.u64 address, address;
  ld.param.u64 bytes, [p_bytes];
  ld.param.u64 origin, [p_origin];
  ld.param.u64 factor, [p_factor];
  ld.param.u64 t, [p_shift];
  cvt.u32.u64 shift, t;
  ld.param.u64 flip, [p_flip];
  mov.u32 block, %ctaid.x;
  mov.u32 blocks, %nctaid.x;
  mov.u32 thread, %tid.x;
  mov.u32 threads, %ntid.x;
  mad.lo.u32 thread, block, threads, thread;
  mul.wide.u32 offset, thread, 16;
  mul.lo.u32 threads, threads, blocks;
  mul.wide.u32 stride, threads, 16;
  mov.u64 count, 0;
  mov.u64 where, 0;
  mov.u64 bits, 0;
NEXT:
  setp.ge.u64 p, offset, bytes;
  @p bra DONE;
  add.u64 place, address, offset;
  add.u64 t, origin, offset;
  mul.lo.u64 w0, t, factor;
  mad.lo.u64 w1, factor, 8, w0;
  shr.u64 t, w0, shift;
  xor.b64 w0, w0, t;
  xor.b64 w0, w0, flip;
  shr.u64 t, w1, shift;
  xor.b64 w1, w1, t;
  xor.b64 w1, w1, flip;
<each>
  add.u64 offset, offset, stride;
  bra NEXT;
DONE:
<end>
  ret;
}
)";

constexpr char kStore[] = "  st.global.v2.u64 [place], {w0, w1};";

constexpr char kCompare[] = R"(  ld.global.v2.u64 {r0, r1}, [place];
  xor.b64 r0, r0, w0;
  xor.b64 r1, r1, w1;
  or.b64 t, r0, r1;
  setp.eq.u64 p, t, 0;
  @p bra SAME;
  setp.ne.u64 p, r1, 0;
  @p add.u64 count, count, 1;
  @p add.u64 where, offset, 8;
  @p mov.u64 bits, r1;
  setp.ne.u64 p, r0, 0;
  @p add.u64 count, count, 1;
  @p mov.u64 where, offset;
  @p mov.u64 bits, r0;
SAME:)";

// Only once for each thread, so that memory which is all wrong takes no longer.
constexpr char kTellMismatches[] = R"(  setp.eq.u64 p, count, 0;
  @p ret;
  ld.param.u64 place, [p_mismatches];
  cvta.to.global.u64 place, place;
  atom.global.add.u64 t, [place], count;
  setp.eq.u64 p, t, 0;
  @p st.global.u64 [place+8], where;
  @p st.global.u64 [place+16], bits;)";

// <work> is one repeat. It leaves what it adds to the thread's sum in `part`.
constexpr char kSmKernel[] = R"(
.visible .entry <name>(.param .u64 p_results, .param .u64 p_repeats, .param .u64 p_zero,
    .param .u64 p_keep, .param .u64 p_factor, .param .u64 p_addend, .param .u64 p_wrong_sm,
    .param .u64 p_slow_sm) .maxntid <threads>, 1, 1 {
  .reg .pred p, is_wrong;
  .reg .b32 thread, n, step;
  .reg .b64 results, repeats, rounds, round, zero, sm, start, sum, part, t;
  .reg .b<bits> keep, factor, addend, lane, seed;
<registers>
  mov.u64 start, %clock64;
  mov.u32 thread, %tid.x;
  mov.u32 n, %smid;
  cvt.u64.u32 sm, n;
  ld.param.u64 repeats, [p_repeats];
  ld.param.u64 zero, [p_zero];
  ld.param.u<bits> keep, [p_keep];
  ld.param.u<bits> factor, [p_factor];
  ld.param.u<bits> addend, [p_addend];
  ld.param.u64 t, [p_wrong_sm];
  setp.eq.u64 is_wrong, t, sm;
  setp.eq.and.u32 is_wrong, thread, 0, is_wrong;
  ld.param.u64 t, [p_slow_sm];
  setp.eq.u64 p, t, sm;
  mov.u64 rounds, repeats;
  @p mul.lo.u64 rounds, repeats, 3;
  mov.u64 sum, 0;
  mov.u64 round, 0;
REPEAT:
<work>
  setp.lt.u64 p, round, repeats;
  @p add.u64 sum, sum, part;
  add.u64 round, round, 1;
  setp.lt.u64 p, round, rounds;
  @p bra REPEAT;
  ld.param.u64 results, [p_results];
  cvta.to.global.u64 results, results;
  mov.u32 n, %ctaid.x;
  mad.wide.u32 results, n, 24, results;
  red.global.add.u64 [results], sum;
  bar.sync 0;
  setp.ne.u32 p, thread, 0;
  @p ret;
  mov.u64 t, %clock64;
  sub.u64 t, t, start;
  st.global.u64 [results+8], t;
  st.global.u64 [results+16], sm;
  ret;
}
)";

// KnownSum does the same.
constexpr char kArithmetic[] = R"(  rem.u32 n, thread, <distinct>;
  add.u32 n, n, 1;
  cvt.u<bits>.u32 lane, n;
  mul.lo.u64 t, round, zero;
  cvt.u<bits>.u64 seed, t;
  mad.lo.u<bits> s0, lane, <seed0>, seed;
  mad.lo.u<bits> s1, lane, <seed1>, seed;
  mad.lo.u<bits> s2, lane, <seed2>, seed;
  setp.eq.and.u64 p, round, 0, is_wrong;
  @p xor.b<bits> s0, s0, 1;
  mov.u32 step, 0;
STEP:
  and.b<bits> a, s0, keep;
  or.b<bits> a, a, factor;
  and.b<bits> b, s1, keep;
  or.b<bits> b, b, factor;
  and.b<bits> c, s2, keep;
  or.b<bits> c, c, addend;
  <operation> y0, b, b, c;
  <operation> y1, a, b, c;
  <operation> y2, a, a, c;
  mad.lo.u<bits> s0, s0, <state_factor>, y0;
  mad.lo.u<bits> s1, s1, <state_factor>, y1;
  mad.lo.u<bits> s2, s2, <state_factor>, y2;
  add.u32 step, step, 1;
  setp.lt.u32 p, step, <steps>;
  @p bra STEP;
  xor.b<bits> s0, s0, s1;
  xor.b<bits> s0, s0, s2;
  cvt.u64.u<bits> part, s0;)";

std::string ArithmeticKernel(const char* name, const char* bits, const char* operation) {
  using std::to_string;
  return Filled(kSmKernel, {{"<name>", name},
                            {"<threads>", to_string(kArithmeticThreads)},
                            {"<registers>", "  .reg .b<bits> s0, s1, s2, a, b, c, y0, y1, y2;"},
                            {"<work>", kArithmetic},
                            {"<bits>", bits},
                            {"<operation>", operation},
                            {"<distinct>", to_string(kDistinctThreads)},
                            {"<steps>", to_string(kSteps)},
                            {"<state_factor>", to_string(kStateFactor)},
                            {"<seed0>", to_string(kSeeds[0])},
                            {"<seed1>", to_string(kSeeds[1])},
                            {"<seed2>", to_string(kSeeds[2])}});
}

// Eight registers from `first` on. A fragment of halves has each of its four twice.
std::string Fragment(const char* prefix, unsigned first, unsigned distinct) {
  std::string list;
  for (unsigned i = 0; i < 8; ++i)
    list.append(i == 0 ? "{" : ", ").append(prefix).append(std::to_string(first + i % distinct));
  return list + '}';
}

// Four matrices A and four B, new for each repeat, are multiplied into four sums. Data that keeps
// changing is also what draws the most power.
std::string TensorWork() {
  constexpr unsigned kRegisters = 32;  // Of the operands, and of the sums.
  std::string work = R"(  cvt.u32.u64 seed, round;
  mad.lo.u32 seed, seed, 1024, thread;
  mad.lo.u32 seed, seed, 2654435761, 1;
  shr.u32 lane, seed, 15;
  xor.b32 seed, seed, lane;
)";
  for (unsigned i = 0; i < kRegisters; ++i) {
    work += Filled(R"(  mad.lo.u32 seed, seed, 1664525, 1013904223;
  and.b32 in<i>, seed, keep;
  or.b32 in<i>, in<i>, factor;
  mov.f32 out<i>, 0f00000000;
)",
                   {{"<i>", std::to_string(i)}});
  }
  for (unsigned product = 0; product < kProductsPerRepeat; ++product) {
    work += Filled("  wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 <c>, <a>, <b>, <c>;\n",
                   {{"<c>", Fragment("out", product % 4 * 8, 8)},
                    {"<a>", Fragment("in", (product + product / 4) % 4 * 4, 4)},
                    {"<b>", Fragment("in", 16 + (product + product / 16) % 4 * 4, 4)}});
  }
  work += "  mov.u32 n, 0;\n";
  for (unsigned i = 0; i < kRegisters; ++i) {
    work += Filled("  mov.b32 step, out<i>;\n  mad.lo.u32 n, n, 1664525, step;\n",
                   {{"<i>", std::to_string(i)}});
  }
  return work + "  cvt.u64.u32 part, n;";
}

}  // namespace

std::string CorePtx() {
  return ".version 6.0\n.target sm_50\n.address_size 64\n" +
         Filled(kMemoryKernel,
                {{"<name>", "fill"}, {"<more>", ""}, {"<each>", kStore}, {"<end>", ""}}) +
         Filled(kMemoryKernel, {{"<name>", "verify"},
                                {"<more>", ", .param .u64 p_mismatches"},
                                {"<each>", kCompare},
                                {"<end>", kTellMismatches}}) +
         ArithmeticKernel("fp32", "32", "fma.rn.f32") +
         ArithmeticKernel("fp64", "64", "fma.rn.f64") +
         ArithmeticKernel("integer", "32", "mad.hi.u32");
}

std::string TensorPtx() {
  return ".version 6.3\n.target sm_70\n.address_size 64\n" +
         Filled(kSmKernel, {{"<name>", "tensor"},
                            {"<threads>", std::to_string(kTensorThreads)},
                            {"<registers>", "  .reg .b32 in<32>;\n  .reg .f32 out<32>;"},
                            {"<work>", TensorWork()},
                            {"<bits>", "32"}});
}

}  // namespace gputally::selftest

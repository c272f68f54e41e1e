#include "model/health/xid.h"

#include <algorithm>
#include <initializer_list>

namespace gputally {
namespace {

using enum XidCause;

struct Row {
  std::initializer_list<int> xids;
  XidCause cause;
  std::string_view description;
  bool may_be_fatal = false;
};

constexpr bool kMayBeFatal = true;

// The causes follow the first action that NVIDIA's Xid catalog gives for each code. 109 differs:
// jobs commonly provoke it, and the recovery action tells when it does need a reset. Where the
// catalog gives no action, as for the encoder and from 162 on, they follow the driver's source.
// Codes that it calls unused follow its edition for Volta and older GPUs.
const Row kRows[] = {
    {{8}, kApplication, "a job ran too long without yielding and was stopped"},
    {{1, 2, 3, 4, 6, 7, 11, 20, 21, 22, 25, 32, 80},
     kApplication,
     "a job's command stream was broken or illegal"},
    {{13}, kApplication, "a kernel faulted, as on an index out of range"},
    {{31}, kApplication, "a kernel touched memory that is not mapped"},
    {{39, 40, 41, 70, 71, 72, 75, 76, 77, 85, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135},
     kApplication,
     "an engine faulted on a job's copy"},
    {{43}, kApplication, "a job was stopped after a fault of its own"},
    {{45}, kApplication, "a job's work was cleaned up after it was killed or after another error"},
    {{47, 65, 73, 142}, kApplication, "the video encoder faulted on a job's input"},
    {{27, 28, 29, 34, 35, 36, 42,  60,  68,  82,  83,  84,  86,
      88, 89, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 139},
     kApplication,
     "a video or image engine faulted on a job's input"},
    {{69}, kApplication, "a job sent an illegal graphics command"},
    {{109}, kApplication, "a job did not give up the GPU in time"},
    {{108, 137}, kApplication, "a job made an illegal access to another GPU's memory"},
    {{174}, kApplication, "the driver stopped a job's work and ended its process"},

    {{37, 38, 44, 66, 67, 78, 93, 106, 107, 141, 152, 153, 157, 160, 161, 162, 163, 164, 165},
     kNotice,
     "an event that needs no reset; see NVIDIA's Xid catalog"},
    {{5, 10, 14, 23, 49, 50, 51, 52, 53, 55, 87, 91, 138},
     kNotice,
     "a code that NVIDIA's catalog lists as unused"},
    {{9, 12, 17, 18, 24, 26, 30, 33, 59}, kNotice, "the driver met an error of its own"},
    {{15, 16, 19, 56, 111, 112, 113, 114, 115, 116, 117, 118},
     kNotice,
     "the display engine had an error, which does not affect computing"},
    {{63, 177}, kNotice, "bad memory is marked to be taken out of use at the next reset"},
    {{92}, kNotice, "ECC corrects errors unusually often"},
    {{94}, kNotice, "an uncorrectable memory error was confined to one job"},
    {{121}, kNotice, "an error on the link to the CPU was corrected"},
    {{154}, kNotice, "the recovery action that the driver asks for has changed"},
    {{168}, kNotice, "bad memory was left out, so the GPU has less than usual"},
    {{171, 172}, kNotice, "where the memory error that another Xid reports took place"},
    {{176}, kNotice, "errors on the PCIe link are corrected unusually often"},

    {{144, 145, 146, 147, 148, 149, 150},
     kNotice,
     "an NVLink connection had an error",
     kMayBeFatal},
    {{159}, kNotice, "a request over the link to the CPU failed", kMayBeFatal},
    {{166, 170}, kNotice, "an encrypted NVLink connection had an error", kMayBeFatal},

    {{46}, kHardware, "the GPU stopped working and timed out"},
    {{48}, kHardware, "memory had an error that ECC could not correct"},
    {{54}, kHardware, "the board's auxiliary power is not connected"},
    {{57, 58, 90}, kHardware, "the memory interface or its cache is unstable"},
    {{61, 62, 169}, kHardware, "an internal controller halted"},
    {{64}, kHardware, "bad memory could not be taken out of use"},
    {{74, 136, 155}, kHardware, "an NVLink connection failed"},
    {{79}, kHardware, "the GPU can no longer be reached over PCIe"},
    {{81}, kHardware, "the VGA subsystem failed"},
    {{95}, kHardware, "an uncorrectable memory error may have hit every job"},
    {{110}, kHardware, "the GPU reported a security fault"},
    {{119}, kHardware, "the GPU's system processor did not answer in time"},
    {{120}, kHardware, "the GPU's system processor failed"},
    {{122, 123, 124, 125}, kHardware, "the board's flash memory cannot be read or written"},
    {{140}, kHardware, "the driver could not recover from a memory error"},
    {{143}, kHardware, "the GPU failed to start"},
    {{151}, kHardware, "the keys for confidential computing could not be renewed"},
    {{156}, kHardware, "part of the GPU is to be retired at the next reset"},
    {{158}, kHardware, "the GPU timed out beyond recovery"},
    {{167}, kHardware, "the GPU's PCIe interface timed out beyond recovery"},
    {{173}, kHardware, "the link to the CPU failed"},
    {{175}, kHardware, "the GPU's memory stopped answering"},
    {{182}, kHardware, "a reset of the GPU failed"},
};

}  // namespace

XidMeaning MeaningOf(int xid) {
  for (const Row& row : kRows) {
    if (std::ranges::count(row.xids, xid) > 0)
      return {row.cause, row.description, row.may_be_fatal};
  }
  return {kHardware, "a fault that gputally does not know; see NVIDIA's Xid catalog"};
}

}  // namespace gputally

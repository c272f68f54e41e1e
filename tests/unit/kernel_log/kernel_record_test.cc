#include "sources/kernel_log/kernel_record.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <string>

namespace gputally {
namespace {

// An event in few words, such as "xid 149 0000:05:00.0 fatal"; empty if there is none.
std::string Summary(const std::string& message) {
  constexpr const char* kKinds[] = {"xid", "sxid", "fell", "loaded"};
  const std::optional<KernelEvent> event = ParseKernelRecord("4,1,2,-;" + message);
  if (!event) return "";
  std::string text = kKinds[static_cast<size_t>(event->kind)];
  if (!event->pci_address.empty()) text += fmt::format(" {} {}", event->code, event->pci_address);
  if (event->fatal) text += *event->fatal ? " fatal" : " nonfatal";
  return text;
}

struct Form {
  const char* message;
  const char* summary;
};

// clang-format off
constexpr Form kRealForms[] = {
    {"NVRM: Xid (0001:00): 6, PE0001", "xid 6 0000:01:00.0"},
    {"NVRM: Xid (0000:03:00): 14, Channel 00000001", "xid 14 0000:03:00.0"},
    {"NVRM: Xid (PCI:0000:3b:00): 31, pid=2211, Ch 00000008, intr 10000000", "xid 31 0000:3b:00.0"},
    {"NVRM: Xid (PCI:0000:91:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.", "xid 79 0000:91:00.0"},
    {"NVRM: Xid (PCI:0000:91:00): 79, GPU has fallen off the bus.", "xid 79 0000:91:00.0"},
    {"NVRM: Xid (PCI:0000:9b:00): 119, pid=20, name=nvidia-smi, Timeout after 6s of waiting", "xid 119 0000:9b:00.0"},
    {"NVRM: Xid (PCI:0000:07:00 GPU-I:05): 94, pid=7, name=a.out, Contained: CE", "xid 94 0000:07:00.0"},
    {"NVRM: Xid (PCI:0000:07:00 GPU-I:05 GPU-CI:01): 13, pid=7, name=a.out, Graphics Exception", "xid 13 0000:07:00.0"},
    {"NVRM: Xid (PCI:0000:07:00): 45, pid=7, name=a.out, channel 0x00000008 caused by previous Xid 48", "xid 45 0000:07:00.0"},
    {"NVRM: Xid (PCI:10000:01:00): 154, GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset)", "xid 154 10000:01:00.0"},
    {"NVRM: Xid (PCI:0008:01:00): 144, SAW_MVB Nonfatal XC0 i0 Link 00 (0x00000001 0x00000008)", "xid 144 0008:01:00.0 nonfatal"},
    {"NVRM: Xid (PCI:0018:01:00): 145, pid=87, name=ray::WorkerDict, RLW_RXPIPE Nonfatal XC0 i0 Link 13 (0x0409a0c2)", "xid 145 0018:01:00.0 nonfatal"},
    {"NVRM: Xid (PCI:0009:01:00): 149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 01 (0x021425c6 0x00000000)", "xid 149 0009:01:00.0 fatal"},
    {"NVRM: Xid (PCI:0009:01:00): 150, MSE_WATCHDOG Fatal XC0 i0 Link -1 (0x00000000)\\x0a", "xid 150 0009:01:00.0 fatal"},
    {"NVRM: Xid (PCI:0009:01:00): 149, unknown", "xid 149 0009:01:00.0"},
    {"NVRM: Xid (PCI:0009:01:00): 13, Graphics Fatal Exception", "xid 13 0009:01:00.0"},

    {"nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up", "sxid 20034 0000:06:00.0 fatal"},
    {"nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Severity 1 Engine instance 48 Sub-engine instance 00", ""},
    {"nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Data {0x10000000, 0x10000000}", ""},
    {"nvidia-nvswitch12: SXid (PCI:0000:c5:00.0): 12028, Non-fatal, Link 32 egress non-posted PRIV error (First)", "sxid 12028 0000:c5:00.0 nonfatal"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20001, Correctable, Link 02 TX Replay Error", "sxid 20001 0000:05:00.0 nonfatal"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 10005, Thermal slowdown Disengaged", "sxid 10005 0000:05:00.0"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 10006, TSENSE OVERT Threshold reached. Shutting Down", "sxid 10006 0000:05:00.0 fatal"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 10007, IO failure", "sxid 10007 0000:05:00.0 fatal"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 26001, Failed to reset SOE(0)", "sxid 26001 0000:05:00.0 fatal"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 26002, SOE init Failed(0)", "sxid 26002 0000:05:00.0 fatal"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 26006, SOE HALTED", "sxid 26006 0000:05:00.0 fatal"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 26004, Timed out while waiting for SOE command completion.", "sxid 26004 0000:05:00.0"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 26008, SOE Watchdog error", "sxid 26008 0000:05:00.0"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 10010, TNVL mode is locked", "sxid 10010 0000:05:00.0"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 26006, SOE HALT data[3] = unavailable", ""},

    {"NVRM: GPU 0000:29:00.0: GPU has fallen off the bus.", "fell 79 0000:29:00.0"},
    {"NVRM: GPU at 0000:29:00.0 has fallen off the bus.", "fell 79 0000:29:00.0"},
    {"NVRM: The NVIDIA GPU 0000:18:00.0\\x0aNVRM: (PCI ID: 10de:2901) installed in this system has\\x0aNVRM: fallen off the bus and is not responding to commands.", "fell 79 0000:18:00.0"},
    {"NVRM: The NVIDIA GPU 0000:18:00.0 (PCI ID: 10de:2901)\\x0aNVRM: installed in this system is not supported", ""},
    {"NVRM: GPU 0000:91:00.0: GPU serial number is 1653723052734.", ""},
    {"NVRM: GPU at PCI:0000:91:00: GPU-b6c3b2be-c55b-d076-fa0e-d464e4c7e08b", ""},

    {"NVRM: loading NVIDIA UNIX x86_64 Kernel Module  470.256.02  Thu May  2 14:37:44 UTC 2024", "loaded"},
    {"NVRM: loading NVIDIA UNIX Open Kernel Module for aarch64  595.45.04  Release Build", "loaded"},
    {"nvidia-modeset: Loading NVIDIA UNIX Open Kernel Mode Setting Driver for x86_64  595.45.04", ""},
};

// Longer text than a name, such as a file's name, only ever comes later in a message.
constexpr const char* kQuotations[] = {
    "audit: type=1400 name=\"NVRM: Xid (PCI:0000:05:00): 79, x\"",
    "process '/tmp/\\x0aNVRM: Xid (PCI:0000:05:00): 48, x' started with executable stack",
    "process '/tmp/\\x0a4,1,2,-;NVRM: Xid (PCI:0000:05:00): 48, x' started with executable stack",
    "overlayfs: failed to resolve 'nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, x'",
    "a[9]: segfault at 0 in NVRM: GPU 0000:29:00.0: GPU has fallen off the bus.",
    "a[9]: segfault at 0 in NVRM: loading NVIDIA UNIX x86_64",
};

constexpr std::string_view kNames[] = {
    "NVRM: Xid (0:0)", "NVRM: Xid (PCI:", "NVRM: GPU 0:0.0", "NVRM: loading N", "NVRM: The NVIDI",
    "nvidia-nvswitch", "): 79, ", "x, A Fatal XC0", ", A Nonfatal ,", " Fatal ", " Nonfatal ",
    "\\x0a, A Fatal (", "\\x0aNVRM: Xid (", "PCI:0000:06:00)", ";", "",
};
// clang-format on

TEST(KernelRecord, KnowsTheDriversForms) {
  for (const Form& form : kRealForms) {
    EXPECT_EQ(Summary(form.message), form.summary) << form.message;
  }
}

TEST(KernelRecord, AQuotedMessageIsNoEvent) {
  for (const char* message : kQuotations) EXPECT_EQ(Summary(message), "") << message;
}

TEST(KernelRecord, AMessageThatBeginsWithAProcessNameIsNoEvent) {
  for (const std::string_view name : kNames) {
    for (const char* rest : {"[79]: segfault at 0 in  has fallen off the bus", ": 79, x",
                             ": GPU has fallen off the bus.", " (79): drop_caches: 3"}) {
      EXPECT_EQ(Summary(std::string(name) + rest), "") << name << rest;
    }
  }
}

TEST(KernelRecord, AProcessNameChangesNothingInAnXid) {
  for (const std::string_view name : kNames) {
    const std::string start =
        fmt::format("NVRM: Xid (PCI:0000:05:00): 145, pid=1, name={}, ", name);
    EXPECT_EQ(Summary(start + "RLW Nonfatal XC0 i0 Link 00"), "xid 145 0000:05:00.0 nonfatal");
    EXPECT_EQ(Summary(start + "RLW Fatal XC0 i0 Link 00"), "xid 145 0000:05:00.0 fatal");
    EXPECT_EQ(Summary(start), "xid 145 0000:05:00.0");
  }
}

TEST(KernelRecord, ABadAddressOrCodeIsNoEvent) {
  for (const char* rest : {"", "PCI:0000:05:00", "PCI:): 48, x", "PCI:0000:zz:00): 48, x",
                           "PCI:0000:05:00): 4", "PCI:0000:05:00): -48, x", "PCI:0000:05:00): 0, x",
                           "PCI:0000:05:00): 4294967344, x", "PCI:0000:05:00): 48x, x"}) {
    EXPECT_EQ(Summary(std::string("NVRM: Xid (") + rest), "") << rest;
  }
}

TEST(KernelRecord, OnlyAWellFormedRecordOfTheKernelsOwnCounts) {
  const std::string message = "NVRM: Xid (PCI:0000:05:00): 48, x";
  for (const char* header : {"0,1,2,-;", "7,0,0,c;", "4,1,2,-,caller=T12;"}) {
    EXPECT_TRUE(ParseKernelRecord(header + message)) << header;
  }
  for (const char* header :
       {"8,1,2,-;", "12,1,2,-;", "4294967300,1,2,-;", "-4,1,2,-;", "4,x,2,-;", "4,1,-2,-;",
        "4,1,9223372036854775807,-;", "4,1;", "4,1,2,-", "", ";", " DEVICE=", " 4,1,2,-;"}) {
    EXPECT_FALSE(ParseKernelRecord(header + message)) << header;
  }
}

TEST(KernelRecord, HasItsPosition) {
  const auto event = ParseKernelRecord("4,5000000000,5312345678,-;NVRM: Xid (0000:05:00): 48, x");
  EXPECT_EQ(event.value_or(KernelEvent()).position,
            (LogPosition{5000000000, Duration(5312345678)}));
}

}  // namespace
}  // namespace gputally

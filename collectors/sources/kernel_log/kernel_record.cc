#include "sources/kernel_log/kernel_record.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "model/health/xid.h"
#include "model/inventory/pci_address.h"

// Any user can put text of their choice into the kernel's own records: a process name of 15 bytes,
// even at a message's start, and longer file names further on. So each form is matched from the
// start of the message, and for more than 15 bytes. An escaped newline starts no new message.
namespace gputally {
namespace {

using Kind = KernelEvent::Kind;

constexpr std::string_view kDigits = "0123456789";

// NVSwitch errors that the driver prints without the word "Fatal", though the switch does not come
// back from them: none of its registers can be read (10007), or its management processor could not
// be reset (26001), did not start (26002) or has halted (26006).
constexpr int kFatalSxids[] = {10007, 26001, 26002, 26006};

// These take something off the front of `text`.
bool Skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view TakeAnyOf(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

template <typename T>
std::optional<T> TakeNumberAndComma(std::string_view& text) {
  const std::optional<T> number = ParseNumber<T>(TakeAnyOf(text, kDigits));
  return Skip(text, ",") ? number : std::nullopt;
}

std::optional<std::string> TakeAddress(std::string_view& text) {
  // The driver writes none shorter, and "NVRM: Xid (0:0)" would fit in a process name.
  constexpr size_t kShortest = std::string_view("0001:00").size();
  Skip(text, "PCI:");
  std::string_view address = text.substr(0, text.find_first_not_of("0123456789abcdefABCDEF:."));
  if (address.ends_with(':')) address.remove_suffix(1);
  text.remove_prefix(address.size());
  return address.size() < kShortest ? std::nullopt : CanonicalPciAddress(address);
}

// "PCI:0000:05:00): 119, ", with " GPU-I:01 GPU-CI:00" after the address for a MIG instance.
std::optional<KernelEvent> TakeAddressAndCode(std::string_view& text, Kind kind) {
  std::optional<std::string> address = TakeAddress(text);
  if (Skip(text, " GPU-I:")) TakeAnyOf(text, kDigits);
  if (Skip(text, " GPU-CI:")) TakeAnyOf(text, kDigits);
  if (!address || !Skip(text, "): ")) return std::nullopt;
  const int code = TakeNumberAndComma<int>(text).value_or(0);
  if (code == 0) return std::nullopt;
  Skip(text, " ");
  return KernelEvent{.kind = kind, .pci_address = std::move(*address), .code = code};
}

// "pid=1, name=python, RLW_RXPIPE Nonfatal XC0 i0 Link 13 (0x0409a0c2 ...)". A name may have commas
// and the driver's text has none, so only what follows the last comma is surely the driver's.
std::optional<bool> LinkErrorIsFatal(std::string_view text) {
  const std::vector<std::string_view> words = Split(text.substr(text.rfind(',') + 1), " ");
  if (words.size() < 2 || (words[1] != "Fatal" && words[1] != "Nonfatal")) return std::nullopt;
  return words[1] == "Fatal";
}

// Takes "pid=1, name=python, " out of the message. A name has up to 15 bytes, and may itself have
// ", ", so all that could be a part of it goes.
std::string WithoutProcess(std::string_view message) {
  constexpr size_t kLongestName = 15;
  constexpr size_t kMaxBytes = 300;
  const size_t pid = std::min(message.find("pid="), message.find("name="));
  if (pid == std::string_view::npos) return Printable(message, kMaxBytes);
  std::string_view rest = message.substr(pid);
  const size_t name = rest.find("name=");
  rest.remove_prefix(name == std::string_view::npos ? 4 : name + 5);
  size_t end = rest.size();
  // The log writes an odd byte as \xNN.
  for (size_t at = 0, bytes = 0; at < rest.size() && bytes <= kLongestName; ++bytes) {
    if (rest.substr(at).starts_with(", ")) end = at + 2;
    at += rest[at] == '\\' ? 4 : 1;
  }
  return Printable(std::string(message.substr(0, pid)).append(rest.substr(end)), kMaxBytes);
}

std::optional<KernelEvent> ParseXid(std::string_view text) {
  std::optional<KernelEvent> event = TakeAddressAndCode(text, Kind::kXid);
  if (event && event->code >= 144 && event->code <= 150) event->fatal = LinkErrorIsFatal(text);
  return event;
}

std::optional<KernelEvent> ParseSxid(std::string_view text) {
  if (TakeAnyOf(text, kDigits).empty() || !Skip(text, ": SXid (")) return std::nullopt;
  std::optional<KernelEvent> event = TakeAddressAndCode(text, Kind::kSxid);
  // These lines add detail to an error that an earlier line reported.
  if (!event || Skip(text, "Severity ") || Skip(text, "Data {") || Skip(text, "SOE HALT data[")) {
    return std::nullopt;
  }
  // A switch that overheats does not say "Fatal", but it turns all its links off.
  if (text.starts_with("Fatal,") || text.ends_with("OVERT Threshold reached. Shutting Down") ||
      std::ranges::count(kFatalSxids, event->code) > 0) {
    event->fatal = true;
  } else if (text.starts_with("Non-fatal,") || text.starts_with("Correctable,")) {
    event->fatal = false;
  }
  return event;
}

std::optional<KernelEvent> ParseFellOffBus(std::string_view text) {
  // This form runs over several lines of one record, which the driver's versions break differently.
  const bool long_form = Skip(text, "NVRM: The NVIDIA GPU ");
  if (!long_form && !Skip(text, "NVRM: GPU at ") && !Skip(text, "NVRM: GPU ")) return std::nullopt;
  std::optional<std::string> address = TakeAddress(text);
  const bool fell = long_form ? text.find(" fallen off the bus") != std::string_view::npos
                              : text.starts_with(": GPU has fallen off the bus") ||
                                    text.starts_with(" has fallen off the bus");
  if (!address || !fell) return std::nullopt;
  return KernelEvent{.kind = Kind::kFellOffBus, .pci_address = *address, .code = kXidFellOffBus};
}

std::optional<KernelEvent> ParseMessage(std::string_view text) {
  if (Skip(text, "NVRM: Xid (")) return ParseXid(text);
  if (Skip(text, "nvidia-nvswitch")) return ParseSxid(text);
  if (!Skip(text, "NVRM: loading NVIDIA UNIX ")) return ParseFellOffBus(text);
  return KernelEvent{.kind = Kind::kDriverLoaded};
}

}  // namespace

std::optional<KernelEvent> ParseKernelRecord(std::string_view line) {
  // The priority is facility * 8 + level. What a process writes to the log never has facility 0.
  constexpr unsigned kLevels = 8;
  // A later time would overflow a clock that counts nanoseconds.
  constexpr Duration kLongestUptime = std::chrono::years(100);

  const auto priority = TakeNumberAndComma<unsigned>(line);
  const auto sequence = TakeNumberAndComma<uint64_t>(line);
  const auto microseconds = TakeNumberAndComma<Duration::rep>(line);
  const size_t flags_end = line.find(';');
  if (!priority || *priority >= kLevels || !sequence || !microseconds ||
      Duration(*microseconds) > kLongestUptime || flags_end == std::string_view::npos) {
    return std::nullopt;
  }
  std::optional<KernelEvent> event = ParseMessage(line.substr(flags_end + 1));
  if (!event) return event;
  event->position = {*sequence, Duration(*microseconds)};
  if (event->kind == Kind::kXid || event->kind == Kind::kFellOffBus)
    event->text = WithoutProcess(line.substr(flags_end + 1));
  return event;
}

}  // namespace gputally

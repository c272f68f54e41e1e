#include "sources/kernel_log/kernel_record.h"

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "model/devices/pci_address.h"
#include "model/devices/xid.h"

// Any user can put text of their choice into the kernel's own records: a process name of 15 bytes,
// even at a message's start, and longer file names further on. So each form is matched from the
// start of the message, and for more than 15 bytes. An escaped newline starts no new message.
namespace gputally {
namespace {

using Kind = KernelEvent::Kind;

constexpr std::string_view kDigits = "0123456789";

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
  KernelEvent event;
  event.kind = kind;
  event.pci_address = std::move(*address);
  event.code = code;
  return event;
}

// "pid=1, name=python, RLW_RXPIPE Nonfatal XC0 i0 Link 13 (0x0409a0c2 ...)". A name may have commas
// and the driver's text has none, so only what follows the last comma is surely the driver's.
std::optional<bool> LinkErrorIsFatal(std::string_view text) {
  const std::vector<std::string_view> words = Split(text.substr(text.rfind(',') + 1), " ");
  if (words.size() < 2 || (words[1] != "Fatal" && words[1] != "Nonfatal")) return std::nullopt;
  return words[1] == "Fatal";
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
  if (text.starts_with("Fatal,") || text.ends_with("OVERT Threshold reached. Shutting Down")) {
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
  KernelEvent event;
  event.kind = Kind::kFellOffBus;
  event.pci_address = std::move(*address);
  event.code = kXidFellOffBus;
  return event;
}

std::optional<KernelEvent> ParseMessage(std::string_view text) {
  if (Skip(text, "NVRM: Xid (")) return ParseXid(text);
  if (Skip(text, "nvidia-nvswitch")) return ParseSxid(text);
  if (!Skip(text, "NVRM: loading NVIDIA UNIX ")) return ParseFellOffBus(text);
  KernelEvent event;
  event.kind = Kind::kDriverLoaded;
  return event;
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
  if (event) event->position = {*sequence, Duration(*microseconds)};
  return event;
}

}  // namespace gputally

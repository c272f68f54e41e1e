#include "model/health/drain_line.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <iterator>
#include <map>
#include <system_error>
#include <utility>

#include "model/health/reason.h"

namespace gputally {
namespace {

constexpr std::string_view kUnfitPrefix = "unfit: ";
constexpr std::string_view kRefPrefix = "; ref ";
constexpr std::string_view kNoCureAdvice = "; no cure on record: run gputally clear-fault all";
// By Unnamed.
constexpr std::string_view kUnnamedWords[] = {"", "more faults", "more faults or drains"};

// Without the ref; release 0.2.0 cut its lines here. Slurm's accounting has room for 255 bytes.
constexpr size_t kMaxDrainLine = 190;
constexpr size_t kShortDetail = 40;

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool TakeSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

template <typename Number>
std::optional<Number> TakeDigits(std::string_view& text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || number < 0) return std::nullopt;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return number;
}

// Takes "GPU 0,3 at 0000:3b:00.0: ". Returns no GPU if that is not next.
std::vector<int> TakeGpuList(std::string_view& text) {
  std::vector<int> gpus;
  while (TakePrefix(text, gpus.empty() ? "GPU " : ",")) {
    const std::optional<int> gpu = TakeDigits<int>(text);
    if (!gpu) return {};
    gpus.push_back(*gpu);
    if (TakePrefix(text, " at "))
      text.remove_prefix(std::min({text.find(','), text.find(": "), text.size()}));
  }
  return TakePrefix(text, ": ") ? gpus : std::vector<int>();
}

// Takes "xid 48". Returns an empty title if none is next.
std::string TakeFaultTitle(std::string_view& text) {
  for (const Term<Reason>& reason : kReasons) {
    std::string_view rest = text;
    if (!TakePrefix(rest, reason.name)) continue;
    if (std::string_view code = rest; TakePrefix(code, " ") && TakeDigits<int>(code)) rest = code;
    if (rest.empty() || rest.starts_with(", ") || rest.starts_with("; ") ||
        rest.starts_with(" (")) {
      const std::string_view title = text.substr(0, text.size() - rest.size());
      text = rest;
      return std::string(title);
    }
  }
  return {};
}

bool AnotherFaultFollows(std::string_view text) {
  return (TakePrefix(text, ", ") || (TakePrefix(text, "; ") && !TakeGpuList(text).empty())) &&
         !TakeFaultTitle(text).empty();
}

// Takes " (fan noise)". An operator may type anything, so a detail ends at the first bracket that
// could end it. Text that looks like a fault may thus add one, but never hides one.
std::string TakeFaultDetail(std::string_view& text) {
  if (!TakePrefix(text, " (")) return {};
  size_t end = text.find(')');
  while (end < text.size() - 1 && !AnotherFaultFollows(text.substr(end + 1)))
    end = text.find(')', end + 1);
  std::string detail(text.substr(0, end));
  if (end != std::string_view::npos) text.remove_prefix(end + 1);
  return detail;
}

std::optional<DrainRef> TakeDrainRef(std::string_view& line) {
  const size_t start = line.rfind(kRefPrefix);
  if (start == std::string_view::npos) return std::nullopt;
  std::string_view rest = line.substr(start + kRefPrefix.size());
  const std::optional<int64_t> milliseconds = TakeDigits<int64_t>(rest);
  if (!milliseconds || !TakePrefix(rest, "-") || rest.find_first_of(" )") != std::string_view::npos)
    return std::nullopt;
  line = line.substr(0, start);
  return DrainRef{.time = decltype(DrainRef::time)(std::chrono::milliseconds(*milliseconds)),
                  .boot = std::string(rest)};
}

// scontrol strips quotes and splits lines, and sacctmgr separates fields with a bar.
std::string SafeForSchedulers(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    if (c != '"' && c != '\'' && c != '\\' && c != '|') safe += c >= ' ' && c <= '~' ? c : ' ';
  }
  return safe;
}

void AppendListed(std::string& list, std::string_view separator, std::string_view item) {
  if (!list.empty() && !item.empty()) list += separator;
  list += item;
}

std::string WriteFaults(const FaultsInLine& faults, size_t max_detail) {
  std::map<int, std::string> text_of_gpu;
  for (const NamedFault& fault : faults.named) {
    const std::string detail = fault.detail.substr(0, max_detail);
    AppendListed(text_of_gpu[fault.gpu], ", ",
                 fault.title + (detail.empty() ? "" : " (" + detail + ")"));
  }
  std::map<std::string, std::string> gpus_with_text;
  for (const auto& [gpu, text] : text_of_gpu)
    AppendListed(gpus_with_text[text], ",", std::to_string(gpu));
  std::string all;
  for (const auto& [gpu, text] : text_of_gpu) {
    if (const auto group = gpus_with_text.extract(text))
      AppendListed(all, "; ", "GPU " + group.mapped() + ": " + text);
  }
  AppendListed(all, "; ", kUnnamedWords[static_cast<size_t>(faults.unnamed)]);
  return all;
}

std::string WriteFaultsWithin(size_t room, FaultsInLine faults, const FaultsInLine& earlier) {
  faults.named.insert(faults.named.begin(), earlier.named.begin(), earlier.named.end());
  faults.unnamed = std::max(faults.unnamed, earlier.unnamed);
  if (std::string text = WriteFaults(faults, kShortDetail); text.size() <= room) return text;
  while (WriteFaults(faults, 0).size() > room) {
    auto last =
        std::ranges::find(faults.named.rbegin(), faults.named.rend(), false, &NamedFault::IsDrain);
    if (last == faults.named.rend()) last = faults.named.rbegin();
    const bool may_be_lost = std::ranges::find(earlier.named, *last) != earlier.named.end();
    faults.unnamed =
        std::max(faults.unnamed,
                 last->OutlastsReboot() || may_be_lost ? Unnamed::kUnknown : Unnamed::kFaults);
    faults.named.erase(std::next(last).base());
  }
  return WriteFaults(faults, 0);
}

}  // namespace

bool NamedFault::IsDrain() const { return title == NameOf(Reason::kDrained); }

bool NamedFault::OutlastsReboot() const {
  return IsDrain() || title == NameOf(Reason::kTestWrong) || title == NameOf(Reason::kTestFailed);
}

FaultsInLine ReadFaults(std::string_view why) {
  const std::string safe = SafeForSchedulers(why);
  std::string_view text = safe;
  FaultsInLine faults;
  for (const Unnamed unnamed : {Unnamed::kFaults, Unnamed::kUnknown}) {
    if (!TakeSuffix(text, kUnnamedWords[static_cast<size_t>(unnamed)])) continue;
    faults.unnamed = unnamed;
    TakeSuffix(text, "; ");
  }
  if (text.starts_with("driver: ")) {
    text.remove_prefix(std::min(text.find("; GPU "), text.size()));
    TakePrefix(text, "; ");
  }
  for (std::vector<int> gpus = TakeGpuList(text); !text.empty();) {
    const std::string title = TakeFaultTitle(text);
    if (gpus.empty() || title.empty()) {
      faults.unnamed = Unnamed::kUnknown;
      break;
    }
    const std::string detail = TakeFaultDetail(text);
    for (const int gpu : gpus) faults.named.push_back({gpu, title, detail});
    if (TakePrefix(text, "; ")) {
      gpus = TakeGpuList(text);
    } else if (!TakePrefix(text, ", ")) {
      gpus.clear();
    }
  }
  return faults;
}

DrainLine ReadDrainLine(std::string_view line) {
  DrainLine read{.ref = TakeDrainRef(line)};
  const bool may_be_cut = !read.ref && line.size() >= kMaxDrainLine;
  TakePrefix(line, kUnfitPrefix);
  TakeSuffix(line, kNoCureAdvice);
  read.faults = ReadFaults(line);
  if (may_be_cut) read.faults.unnamed = Unnamed::kUnknown;
  return read;
}

std::string WriteDrainText(std::string_view why, const FaultsInLine& earlier, const DrainRef& ref) {
  const std::string_view advice = why.empty() ? kNoCureAdvice : "";
  const size_t room = kMaxDrainLine - kUnfitPrefix.size() - advice.size();
  std::string text = SafeForSchedulers(why);
  AppendListed(text, "; ", WriteFaults(earlier, room));
  if (text.size() > room) {
    const std::string shorter = WriteFaultsWithin(room, ReadFaults(why), earlier);
    text = shorter.empty() ? text.substr(0, room) : shorter;
  }
  return text + std::string(advice) + std::string(kRefPrefix) +
         std::to_string(ref.time.time_since_epoch().count()) + "-" + SafeForSchedulers(ref.boot);
}

}  // namespace gputally

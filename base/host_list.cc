#include "base/host_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/address.h"
#include "base/text.h"

namespace gputally {
namespace {

constexpr size_t kMaxBracketsInEntry = 8;

void AddExpansions(const std::string& start, std::string_view rest,
                   std::vector<std::string>& hosts) {
  const size_t open = rest.find('[');
  const size_t close = rest.find(']', open);
  if (close == std::string_view::npos ||
      rest.substr(open, close - open).find(':') != std::string_view::npos) {
    if (hosts.size() == kMaxHosts)
      throw std::invalid_argument(fmt::format("it has over {} hosts", kMaxHosts));
    return hosts.push_back(start + std::string(rest));
  }
  const std::vector<std::string_view> ranges = Split(rest.substr(open + 1, close - open - 1), ", ");
  if (ranges.empty()) throw std::invalid_argument("its brackets are empty");
  for (const std::string_view range : ranges) {
    const std::string_view first = range.substr(0, range.find('-'));
    const auto low = ParseNumber<uint32_t>(first);
    const auto high = ParseNumber<uint32_t>(range.substr(range.find('-') + 1));
    if (!low || !high || *high < *low)
      throw std::invalid_argument(
          fmt::format("'{}' is no range such as 01-16", Printable(range, 40)));
    // The numbers are as wide as the first.
    for (uint64_t number = *low; number <= *high; ++number) {
      AddExpansions(fmt::format("{}{}{:0{}}", start, rest.substr(0, open), number, first.size()),
                    rest.substr(close + 1), hosts);
    }
  }
}

}  // namespace

bool IsHostEntry(std::string_view entry) {
  for (const std::string_view scheme : {"http://", "https://"}) {
    if (entry.starts_with(scheme)) entry.remove_prefix(scheme.size());
  }
  const bool has_port = entry.find(':') != std::string_view::npos && !entry.ends_with(']');
  try {
    return !ParseListenAddress(std::string(entry) + (has_port ? "" : ":1")).host.empty();
  } catch (const std::invalid_argument&) {
    return false;
  }
}

std::vector<std::string> ExpandHosts(std::string_view list) {
  std::vector<std::string> hosts;
  size_t start = 0;
  bool inside = false;
  for (size_t i = 0; i <= list.size(); ++i) {
    if (i == list.size() ||
        (!inside && std::string_view(", \t\r\n").find(list[i]) != std::string_view::npos)) {
      if (std::cmp_greater(std::ranges::count(list.substr(start, i - start), '['),
                           kMaxBracketsInEntry))
        throw std::invalid_argument("an entry has too many ranges");
      if (i > start) AddExpansions("", list.substr(start, i - start), hosts);
      start = i + 1;
    } else if (list[i] == '[' || list[i] == ']') {
      inside = list[i] == '[';
    }
  }
  std::set<std::string> seen;
  std::erase_if(hosts, [&](const std::string& host) {
    if (!IsHostEntry(host))
      throw std::invalid_argument(
          fmt::format("'{}' is not HOST or HOST:PORT", Printable(host, 60)));
    return !seen.insert(host).second;
  });
  return hosts;
}

}  // namespace gputally

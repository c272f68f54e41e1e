#include "model/inventory/skip_list.h"

#include <cctype>
#include <charconv>
#include <optional>

#include "model/inventory/pci_address.h"
#include "model/inventory/uuid.h"

namespace gputally {
namespace {

std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

}  // namespace

SkipList::SkipList(const std::vector<std::string>& entries) {
  for (const std::string_view entry : entries) {
    int index = 0;
    const auto [rest, error] = std::from_chars(entry.begin(), entry.end(), index);
    if (error == std::errc() && rest == entry.end() && !IsSerial(entry)) {
      indexes_.insert(index);
    } else if (const std::optional<std::string> address = CanonicalPciAddress(entry)) {
      addresses_.insert(*address);
    } else {
      names_.insert(Lower(entry));
    }
  }
}

bool SkipList::HasAddress(std::string_view address) const {
  return addresses_.contains(CanonicalPciAddress(address).value_or(""));
}

bool SkipList::HasName(std::string_view name) const { return names_.contains(Lower(name)); }

}  // namespace gputally

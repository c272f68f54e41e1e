#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// The GPUs of collect.skip_gpus. Each entry is an index, a PCI address, or else a name: a UUID
// or a serial number.
class SkipList {
 public:
  explicit SkipList(const std::vector<std::string>& entries);

  bool HasIndex(int index) const { return indexes_.contains(index); }
  bool HasAddress(std::string_view address) const;
  bool HasName(std::string_view name) const;
  bool empty() const { return indexes_.empty() && addresses_.empty() && names_.empty(); }

 private:
  std::set<int> indexes_;
  std::set<std::string> addresses_;
  std::set<std::string> names_;  // In lower case.
};

}  // namespace gputally

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "config/value.h"

namespace gputally {

// How one member of Settings is read and written. It refers to that member, which must outlive it.
struct Field {
  std::string value_name;                  // For --help; empty for a switch.
  std::string expected;                    // Completes "must be ...".
  std::function<void(const Value&)> read;  // Throws UsageError.
  std::function<std::string()> show;       // As one line of YAML.
};

Field SwitchField(bool& member);
Field CountField(int& member, int min, int max);
Field DurationField(Settings::Duration& member, Settings::Duration min, Settings::Duration max);
Field SizeField(uint64_t& member, uint64_t min);
Field FractionField(double& member);
Field LevelField(log::Level& member);

Field VisibilityField(Settings::Visibility& member);
Field PathField(std::string& member);
Field OptionalPathField(std::string& member);
Field HostNameField(std::string& member);
Field HostListField(std::string& member);
Field TimeZoneField(std::string& member);
Field UrlField(std::string& member);
Field SocketField(std::string& member);
Field CgroupField(std::string& member);
Field ListenAddressField(std::string& member);

Field AddressRangesField(std::vector<std::string>& member);
Field GpuNamesField(std::vector<std::string>& member);
Field SlurmGpusField(std::vector<std::string>& member);
Field XidsField(std::vector<int>& member, bool with_sxids);
Field SubsetField(std::vector<std::string>& member, const std::vector<std::string>& choices);

}  // namespace gputally

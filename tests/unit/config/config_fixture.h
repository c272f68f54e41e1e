#pragma once

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "config/load.h"
#include "support/refusal.h"
#include "support/temp_dir.h"

namespace gputally {

using Cases = std::vector<std::pair<std::string, std::string>>;

inline constexpr char kUuid[] = "GPU-00112233-4455-6677-8899-aabbccddeeff";

inline std::string Described(const Settings& settings) { return DescribeSettings({settings}); }

class Config : public ::testing::Test {
 protected:
  LoadedSettings Load(const std::string& yaml, NamedValues flags = {},
                      const NamedValues& environment = {}) {
    flags["--config.file"] = dir_.Write("gputally.yaml", yaml);
    return LoadSettings(flags, environment);
  }

  // Without the file's directory.
  std::string Error(const std::string& yaml, const NamedValues& flags = {},
                    const NamedValues& environment = {}) {
    const std::string error = Refusal([&] { Load(yaml, flags, environment); });
    return error.starts_with(dir_.path()) ? error.substr(dir_.path().size() + 1) : error;
  }

  const TempDir& dir() const { return dir_; }

 private:
  TempDir dir_;
};

}  // namespace gputally

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

// The syntax that slurm.conf and gres.conf share.
namespace gputally::slurm {

inline constexpr size_t kMaxConfBytes = size_t{16} << 20U;

// A line's values, by their keys in lower case.
using ConfLine = std::map<std::string, std::string>;

// The lines of a file's text, with those of each file that it includes in their place. A relative
// path is from `folder`. May block. Throws std::runtime_error if such a file cannot be read.
std::vector<ConfLine> ParseConf(std::string_view text, const std::string& folder);

}  // namespace gputally::slurm

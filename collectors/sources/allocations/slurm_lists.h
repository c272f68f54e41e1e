#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Slurm's short forms of lists.
namespace gputally::slurm {

// The numbers in "0-1,3". Nothing for other text, or for more than 1,024 of them.
std::optional<std::vector<int>> ParseRanges(std::string_view text);

// The pieces between the commas that are outside any brackets.
std::vector<std::string_view> SplitList(std::string_view list);

// Whether a list such as "gpu[01-16,20],rack[1-2]n[1-8]" has that name.
bool HasHost(std::string_view list, std::string_view name);

}  // namespace gputally::slurm

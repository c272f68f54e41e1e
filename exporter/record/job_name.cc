#include "record/job_name.h"

#include <algorithm>
#include <cstdint>

#include "base/text.h"

namespace gputally {

JobName ParseJobName(std::string_view text) {
  text = Trim(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  const std::optional<uint32_t> number = ParseNumber<uint32_t>(digits);
  if (!number || text.find('/') != std::string_view::npos) return {std::string(text)};
  const std::string_view job = text.substr(0, text.find('.'));
  // The job map may have another scheduler's ids, such as "30.server".
  const std::string_view step = text.substr(std::min(text.size(), job.size() + 1));
  constexpr std::string_view kSteps[] = {"", "batch", "extern", "interactive"};
  if (std::ranges::count(kSteps, step) == 0 && !ParseNumber<uint32_t>(step))
    return {std::string(text)};
  const std::string_view rest = job.substr(digits.size());
  if (rest.empty()) return {std::string(job), std::string(job)};
  if (rest == "_*" || rest.starts_with("_[")) return {"", std::string(digits)};
  const std::optional<uint32_t> part = ParseNumber<uint32_t>(rest.substr(1));
  if (part && rest.front() == '+') return {std::to_string(uint64_t{*number} + *part)};
  return {std::string(part && rest.front() == '_' ? job : text)};
}

}  // namespace gputally

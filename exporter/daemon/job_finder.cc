#include "daemon/job_finder.h"

#include "base/text.h"
#include "record/job_name.h"
#include "store/receipt.h"

namespace gputally {

FoundJobs FindJobsFor(sqlite::Connection& database, std::string_view query,
                      const Audience& audience) {
  constexpr int kMaxListed = 200;
  constexpr size_t kMaxQueryBytes = 600;
  FoundJobs found{std::string(Trim(query).substr(0, kMaxQueryBytes))};
  if (found.query.empty()) return found;
  const JobName name = ParseJobName(found.query);
  if (!name.id.empty()) {
    if (const auto receipt = SelectReceipt(database, {.id = name.id, .audience = audience}))
      found.receipt = RecentJobOf(*receipt);
  }
  if (!name.array.empty())
    found.list =
        SelectJobList(database, {.limit = kMaxListed, .audience = audience, .array = name.array});
  // A user with no name goes by a number.
  if (found.list.jobs.empty())
    found.list =
        SelectJobList(database, {.user = found.query, .limit = kMaxListed, .audience = audience});
  return found;
}

}  // namespace gputally

#pragma once

#include <string_view>

#include "model/audience.h"
#include "overview/history.h"
#include "store/sqlite.h"

namespace gputally {

// For the pages /jobs and /job/ID. `query` is a job's id, an array's or a user's name.
FoundJobs FindJobsFor(sqlite::Connection& database, std::string_view query,
                      const Audience& audience);

}  // namespace gputally

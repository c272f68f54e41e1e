#pragma once

#include <optional>
#include <vector>

#include "record/job_list.h"
#include "record/receipt.h"
#include "store/sqlite.h"

namespace gputally {

// Nothing if there is no such job.
std::optional<Receipt> SelectReceipt(sqlite::Connection& database, const ReceiptQuery& query);
// Of the jobs that started last, newest first, with each run and each container apart.
std::vector<Receipt> SelectLatestReceipts(sqlite::Connection& database, int count);

// With each run and each container apart.
JobList SelectJobList(sqlite::Connection& database, const JobListQuery& query);

}  // namespace gputally

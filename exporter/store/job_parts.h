#pragma once

#include <vector>

#include "record/receipt.h"
#include "store/sqlite.h"

// Which rows of the table `jobs` make up what a user calls one job.
namespace gputally {

// Whether two rows are of the same run of a Slurm job, or the same container. A process that was
// seen before its job's name was known keeps a row of its own.
bool AreOneJob(const JobRecord& a, const JobRecord& b);

// All runs of a Slurm job, all containers of a pod, or one use by another owner. The newest row is
// first. Empty if there is no such job.
std::vector<JobRecord> SelectJobParts(sqlite::Connection& database, const ReceiptQuery& query);

// The one by which that finds them.
std::string Owner::* LabelAskedBy(const ReceiptQuery& query);

// `job`, and then the other rows of the same run or container.
std::vector<JobRecord> SelectRunOf(sqlite::Connection& database, const JobRecord& job);

}  // namespace gputally

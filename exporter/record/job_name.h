#pragma once

#include <string>
#include <string_view>

namespace gputally {

// What a user means by an id that Slurm has printed.
struct JobName {
  std::string id;     // As ReceiptQuery takes it. Empty for several tasks, as in "30_[1-9]".
  std::string array;  // The array that it may mean, as JobListQuery takes it; or empty.
};

// A step ("30.batch") means its job, and a part of a heterogeneous job ("30+1") the number that
// follows. Any other text is an id as it stands.
JobName ParseJobName(std::string_view text);

}  // namespace gputally

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/owner.h"
#include "model/time.h"

namespace gputally::slurm {

struct GivenGpu {
  std::string name;     // As Locate takes it.
  std::string type;     // Of a whole GPU, in lower case, if the job's record gives one.
  bool shared = false;  // The job has shards or an MPS share of it.
};

// What Slurm says of one job.
struct Answer {
  Owner owner;                 // Its user is unknown if the job's own text imitates that field.
  std::vector<GivenGpu> gpus;  // Of a job that has ended, Slurm tells only how many it had.
  bool over = false;           // The cgroup has outlived the job.
  // If not, `gpus` are those of all its nodes, one of which may be this one by another name.
  bool names_node = false;
  // By the controller's clock. A job that is completing has an end, and is not yet over.
  std::optional<WallTime> start;
  std::optional<WallTime> end;
};

// Stands for `count` GPUs of that job, which Slurm no longer names.
std::vector<GivenGpu> UntoldGpus(std::string_view job, int count);

// The label for a user that Slurm prints as "ada(4001)".
std::string UserLabel(std::string_view text);

// Whether the output of `scontrol show config` says that everybody may see every job.
bool ShowsAllJobs(std::string_view config);

// Whether that output says that every job has a cgroup on each of its nodes from start to end.
bool ContainsAllJobs(std::string_view config);

// The names of the whole GPUs that are given to jobs, by the field GresUsed of `sinfo`.
std::vector<std::string> UsedGpus(std::string_view text);

// The value of Gres= in the output of `scontrol show node NAME`.
std::string_view GresOfNode(std::string_view text);

// Reads the output of `scontrol show job -d ID`. `id` is a number or a SLUID.
//
// Slurm prints a job's name, comment and the like as the user wrote them, line breaks and all, so
// they can imitate any line. They cannot imitate `marker`, a secret that Slurm was told to put in
// its dates. No such text stands between the account and SubmitTime, or from there to the GPUs.
//
// Throws std::runtime_error if the text is no such record, or the job's GPUs on `node` cannot be
// told.
Answer ParseAnswer(std::string_view text, std::string_view id, std::string_view marker,
                   std::string_view node);

}  // namespace gputally::slurm

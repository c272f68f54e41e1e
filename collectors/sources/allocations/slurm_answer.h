#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/owner.h"

namespace gputally::slurm {

struct GivenGpu {
  std::string name;  // As Locate takes it.
  std::string type;  // Of a whole GPU, if the job's record gives one.
  int position = 0;
};

// What Slurm says of one job.
struct Answer {
  Owner owner;  // Its user is unknown if the job's own text imitates that field.
  std::vector<GivenGpu> gpus;
  bool over = false;  // The cgroup has outlived the job.
  // If not, `gpus` are those of all its nodes, one of which may be this one by another name.
  bool names_node = false;
};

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

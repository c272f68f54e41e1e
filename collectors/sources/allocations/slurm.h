#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/workers.h"
#include "model/accounting/allocation.h"
#include "model/accounting/gpu_names.h"
#include "sources/allocations/slurm_gres.h"

namespace gputally::slurm {

struct Options {
  std::string sysfs;
  std::string programs;  // The folder of scontrol and squeue; empty for the PATH.
  std::string gres_conf;
  std::string node;
  std::vector<std::string> gpus;  // Slurm's list, if the operator gave it.
  Duration timeout;               // For one question.
  Duration patience;              // How long a read waits for the answers about new jobs.
};

// Slurm's list of the node's GPUs, from the setting or else from gres.conf. May block.
Gres ReadOrder(const Options& options);

// Follows the jobs whose cgroups are on this node, and asks Slurm about each of them once, on a
// thread of its own. Not thread-safe.
class Reader {
 public:
  struct State {
    std::vector<Allocation> allocations;
    SlurmOrder order;
    std::string failure;
  };

  explicit Reader(Options options);

  // May block. Throws std::runtime_error if the cgroups cannot be listed.
  State Read();

 private:
  class Asker;

  std::shared_ptr<Asker> asker_;
  Workers thread_{1, 1};
};

}  // namespace gputally::slurm

#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/workers.h"
#include "model/accounting/allocation.h"
#include "model/accounting/slurm_list.h"

namespace gputally::slurm {

struct Options {
  std::string sysfs;
  std::string procfs;
  std::string programs;  // The folder of scontrol and squeue; empty for the PATH.
  std::string gres_conf;
  std::string node;
  std::vector<std::string> gpus;  // Slurm's list, if the operator gave it.
  Duration timeout;               // For one question.
  Duration wait_limit;            // How long a read waits for the answers about new jobs.
};

// Finds what can be known of Slurm's list of the node's GPUs. Not thread-safe.
class OrderReader {
 public:
  // With `may_ask`, the controller is asked for the Gres= of a node that slurm.conf does not have.
  OrderReader(Options options, bool may_ask) : options_(std::move(options)), may_ask_(may_ask) {}

  // From the setting, or else from Slurm's files. May block.
  SlurmOrder Read();

  // What scontrol printed, kept for an hour. Empty if it failed.
  struct Output {
    std::string text;
    std::optional<Time> read;
  };

  const std::string& Scontrol(std::vector<std::string> arguments, Output& output) const;

 private:
  Options options_;
  bool may_ask_;
  Output version_;
  Output node_;
};

// Follows the jobs whose cgroups are on this node, and asks Slurm about each of them, on a
// thread of its own. Not thread-safe.
class Reader {
 public:
  struct State {
    std::vector<Allocation> allocations;
    SlurmOrder order;
    std::string failure;
    std::set<std::string> awaited;  // As Allocations takes these three.
    std::set<std::string> untold;
    std::set<std::string> holders;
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

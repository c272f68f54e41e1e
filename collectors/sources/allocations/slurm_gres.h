#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/slurm_list.h"
#include "sources/allocations/slurm_conf.h"

// What Slurm's configuration says of one node's GPUs.
namespace gputally::slurm {

// The GPUs in a node's Gres=, such as "gpu:a100:4(S:0-1),shard:8".
std::vector<DeclaredGpus> ParseDeclared(std::string_view gres);

// The same from the lines of slurm.conf. Empty if they do not have the node.
std::vector<DeclaredGpus> DeclaredIn(const std::vector<ConfLine>& lines, std::string_view node);

// From the lines of gres.conf. `declared` is empty if it is not known.
SlurmOrder OrderIn(const std::vector<ConfLine>& lines, std::string_view node,
                   std::vector<DeclaredGpus> declared = {});

// Reads gres.conf, and the slurm.conf beside it. With an empty path, it looks where Slurm keeps
// them; the order is unknown if there is no gres.conf. May block.
SlurmOrder ReadGres(const std::string& path, std::string_view node);

// Whether the release in the output of `scontrol -V` has SlurmOrder::interleaves_mig.
bool InterleavesMig(std::string_view version);

}  // namespace gputally::slurm

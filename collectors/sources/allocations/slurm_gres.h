#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/gpu_names.h"

namespace gputally::slurm {

// What gres.conf says of one node's GPUs.
struct Gres {
  SlurmOrder order;
  std::vector<std::string> types;  // By position, where the order is that of the file.
};

Gres ParseGres(std::string_view text, std::string_view node);

// With an empty path, it looks where Slurm keeps the file; the order is unknown if there is none.
// May block.
Gres ReadGres(const std::string& path, std::string_view node);

}  // namespace gputally::slurm

// The receipt of a job that may have run on several nodes.
#pragma once

#include <string>
#include <vector>

#include "record/from_node.h"
#include "record/receipt.h"

namespace gputally {

// Of the nodes' receipts for one id, those that are of its latest job, each once. Slurm uses a
// number again, and so does Kubernetes a pod's name.
FromNodes<Receipt> PartsOfLatestJob(FromNodes<Receipt> parts);

// All below take such parts, of which there must be one at least.

// Compares the job's GPUs with one another, and then gives each node's own findings. Safe for a
// terminal.
std::vector<std::string> ClusterFindings(const FromNodes<Receipt>& parts);

// What `gputally job` prints. The JSON has one node's shape, with `node` in each GPU and event.
std::string ClusterReceiptText(const FromNodes<Receipt>& parts);
std::string ClusterReceiptJson(const FromNodes<Receipt>& parts);

}  // namespace gputally

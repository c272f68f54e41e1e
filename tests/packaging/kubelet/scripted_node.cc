// A fake node of five GPUs, the last of which has one MIG instance. It prints the node's directory
// and UUIDs as JSON, and then obeys these lines on its standard input:
//   work GPU PID   the process keeps the GPU busy
//   stop GPU PID   it leaves, and the GPU is idle
//   xid GPU CODE   the GPU raises that Xid

#include <fmt/format.h>

#include <iostream>
#include <string>
#include <vector>

#include "fake_nvml/fake_node.h"

int main() try {
  gputally::FakeNode node({.gpus = 5});
  std::vector<std::string> uuids;
  for (const gputally::FakeGpu& gpu : node.gpus()) uuids.push_back(gpu.uuid());
  const std::string instance = node.gpu(4).AddInstance(2, "3g.40gb", 40 * gputally::kGiB);
  std::cout << fmt::format(R"({{"directory": "{}", "gpus": ["{}"], "mig": "{}"}})",
                           node.files().path(), fmt::join(uuids, R"(", ")"), instance)
            << '\n'
            << std::flush;

  std::string verb;
  for (int index = 0, number = 0; std::cin >> verb >> index >> number;) {
    gputally::FakeGpu& gpu = node.gpu(index);
    if (verb == "work") {
      gpu.AddProcess({.pid = number, .busy = 1});
      gpu.SetBusy(1);
    } else if (verb == "stop") {
      gpu.SetBusy(0);
      gpu.RemoveProcess(number);
    } else if (verb == "xid") {
      gpu.RaiseXid(number);
    } else {
      throw std::invalid_argument("unknown command: " + verb);
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

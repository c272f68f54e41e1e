// busy_node GPUS [MACHINE]: a fake node. It prints the node's directory, follows the lines on its
// input, and lasts until it is killed.
//
//   start GPU PID   the process keeps the GPU busy
//   stop GPU PID    it leaves, and the GPU is idle
//   xid GPU XID     the driver reports that Xid

#include <unistd.h>

#include <iostream>
#include <string>

#include "fake_nvml/fake_node.h"

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("usage: busy_node GPUS [MACHINE]");
  gputally::FakeNode node({.gpus = std::stoi(argv[1]),
                           .machine = static_cast<unsigned>(argc > 2 ? std::stoi(argv[2]) : 0)});
  std::cout << node.files().path() << '\n' << std::flush;
  std::string command;
  int index = 0;
  int number = 0;
  while (std::cin >> command >> index >> number) {
    gputally::FakeGpu& gpu = node.gpu(index);
    if (command == "start") {
      gpu.AddProcess({.pid = number, .busy = 1});
      gpu.SetBusy(1);
    } else if (command == "stop") {
      gpu.SetBusy(0);
      gpu.RemoveProcess(number);
    } else if (command == "xid") {
      gpu.RaiseXid(static_cast<unsigned>(number));
    } else {
      throw std::invalid_argument("unknown command: " + command);
    }
  }
  while (true) pause();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

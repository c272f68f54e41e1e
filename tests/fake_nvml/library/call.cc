#include "fake_nvml/library/call.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <thread>

namespace gputally::fake {
namespace {

// The state is found beside the library, so the program under test needs no special environment.
bool MapState(Library& library) {
  Dl_info self;
  if (dladdr(reinterpret_cast<void*>(&MapState), &self) == 0) return false;
  const std::string_view path = self.dli_fname;
  path.substr(0, path.rfind('/') + 1).copy(library.directory, sizeof library.directory - 1);
  const int file = open((library.directory + std::string(kStateFile)).c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return false;
  void* memory = mmap(nullptr, sizeof(State), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (memory != MAP_FAILED) library.state = static_cast<State*>(memory);
  return library.state != nullptr;
}

[[noreturn]] void HangForGood() {
  std::signal(SIGTERM, SIG_IGN);
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

// Without a core file, and past the sanitizers' handlers. A program's own one-shot handler runs.
void Crash() {
  prctl(PR_SET_DUMPABLE, 0);
  struct sigaction action{};
  sigaction(SIGSEGV, nullptr, &action);
  if ((action.sa_flags & SA_RESETHAND) == 0) std::signal(SIGSEGV, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::raise(SIGSEGV);
}

__attribute__((destructor)) void Unload() {
  const State* state = ThisLibrary().state;
  if (state != nullptr && state->exit_hangs) HangForGood();
}

}  // namespace

Library& ThisLibrary() {
  static Library library;
  [[maybe_unused]] static const bool mapped = MapState(library);
  return library;
}

Target Resolve(nvml::Device device) {
  State* state = ThisLibrary().state;
  if (state == nullptr) return {};
  const uintptr_t index =
      (reinterpret_cast<uintptr_t>(device) - reinterpret_cast<uintptr_t>(state->gpus)) /
      sizeof(GpuState);
  if (index >= kMaxGpus) return {};
  GpuState& gpu = state->gpus[index];
  if (device == HandleOf(&gpu)) return {static_cast<int>(index)};
  for (InstanceState& instance : gpu.instances) {
    if (device == HandleOf(&instance)) return {static_cast<int>(index), &instance};
  }
  return {};
}

nvml::Device HandleOf(const void* state) {
  return static_cast<nvml::Device>(const_cast<void*>(state));
}

Call::Call(Function function, int gpu) {
  const Library& library = ThisLibrary();
  if (library.state == nullptr) {
    status_ = nvml::kDriverNotLoaded;
    return;
  }
  State& state = *library.state;
  const int index = static_cast<int>(function);
  Switchboard* own = gpu < 0 ? nullptr : &state.gpus[gpu].board;
  ++(own != nullptr ? *own : state.board).calls[index];
  for (Switchboard* board : {&state.board, own}) {
    for (const int slot : {kFunctions, index}) {
      if (board != nullptr && status_ == nvml::kSuccess) status_ = Suffer(board->faults[slot]);
    }
  }
  if (status_ != nvml::kSuccess || function == Function::kInit_v2) return;
  if (library.driver_load != state.driver_loads) {
    status_ = nvml::kUninitialized;
  } else if (gpu >= 0 && !state.gpus[gpu].listed) {
    status_ = nvml::kGpuIsLost;
  }
}

nvml::Return Call::Suffer(std::atomic<Fault>& slot) {
  Fault fault = slot;
  if (fault.once != 0 && !slot.compare_exchange_strong(fault, Fault{})) return nvml::kSuccess;
  switch (fault.kind) {
    case Fault::Kind::kNone:
      break;
    case Fault::Kind::kError:
      return fault.argument;
    case Fault::Kind::kDelay:
      std::this_thread::sleep_for(std::chrono::milliseconds(fault.argument));
      break;
    case Fault::Kind::kHang:
      while (slot.load().kind == fault.kind) {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
      break;
    case Fault::Kind::kHangForGood:
      HangForGood();
    case Fault::Kind::kCrash:
      Crash();
      break;
    case Fault::Kind::kWild:
      wild_ = fault.argument;
      break;
    case Fault::Kind::kGarbage:
      garbage_ = static_cast<uint8_t>(fault.argument);
      break;
  }
  return nvml::kSuccess;
}

nvml::Return Call::PutText(char* out, unsigned size, std::string_view text) const {
  if (out == nullptr) return nvml::kInvalidArgument;
  if (text.size() >= size) return nvml::kInsufficientSize;
  out[text.copy(out, size)] = '\0';
  if (garbage_) std::memset(out, *garbage_, size);
  return nvml::kSuccess;
}

}  // namespace gputally::fake

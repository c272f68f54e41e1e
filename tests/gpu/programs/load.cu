// A load whose true size is known.
//
//   load spin ON_MS PERIOD_MS SECONDS   a kernel of ON_MS at the start of each period
//   load random ON_MS OFF_MS SECONDS    kernels and pauses of random lengths with those means
//   load brief ON_MS                    one kernel, with no wait before it or after it
//   load copy SECONDS                   copies from the host to the device
//   load poll SECONDS                   24 blocks wait for a flag, as a hung collective does
//   load hash BLOCKS THREADS SECONDS    integer work in registers, and nothing else
//   load hold MEBIBYTES                 takes memory and does nothing
//
// It sets up, prints "ready" and waits for a line, so that a test can leave the set-up out. Then
// it works, prints its figures as a line of JSON, and exits at the end of its input.

#include <chrono>
#include <random>
#include <string>
#include <thread>

#include "check.h"

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

__device__ float sink;

// A fixed amount of work, not a wait for a clock: when processes take turns on the GPU, it still
// needs the GPU for as long as it does alone.
__global__ void Spin(long long steps, float factor) {
  float x = 1;
  for (long long i = 0; i < steps; ++i) x = x * factor + 1;
  sink = x;
}

__global__ void Poll(const volatile int* flag) {
  while (*flag == 0) {
  }
}

__global__ void Hash(const volatile int* flag) {
  unsigned x = threadIdx.x + 1;
  while (*flag == 0) {
    for (int i = 0; i < 100'000; ++i) {
      x ^= x << 13;
      x ^= x >> 17;
      x ^= x << 5;
    }
  }
  sink = x;
}

double TimeSpin(long long steps) {
  cudaEvent_t start;
  cudaEvent_t stop;
  Check(cudaEventCreate(&start));
  Check(cudaEventCreate(&stop));
  Check(cudaEventRecord(start));
  Spin<<<1, 1>>>(steps, 0.5F);
  Check(cudaGetLastError());
  Check(cudaEventRecord(stop));
  Check(cudaEventSynchronize(stop));
  float milliseconds = 0;
  Check(cudaEventElapsedTime(&milliseconds, start, stop));
  Check(cudaEventDestroy(start));
  Check(cudaEventDestroy(stop));
  return milliseconds / 1000.0;
}

double Since(Clock::time_point start) { return Seconds(Clock::now() - start).count(); }

void AwaitStart() {
  std::puts("ready");
  if (std::getchar() == EOF) std::exit(0);
}

double StepsPerSecond() {
  constexpr long long kTrialSteps = 10'000'000;
  // The early trials load the kernel and raise the clock.
  for (double warm_up = 0; warm_up < 0.2;) warm_up += TimeSpin(kTrialSteps);
  return kTrialSteps / TimeSpin(kTrialSteps);
}

// "busy" is the time between each kernel's events, which includes other processes' turns. "work"
// is what the same kernels take alone.
void RunSpin(double on, double period, double seconds) {
  const auto steps = static_cast<long long>(on * StepsPerSecond());

  AwaitStart();
  const Clock::time_point start = Clock::now();
  double busy = 0;
  int kernels = 0;
  while (Since(start) < seconds) {
    busy += TimeSpin(steps);
    ++kernels;
    std::this_thread::sleep_until(start + Seconds(kernels * period));
  }
  std::printf("{\"elapsed\": %f, \"busy\": %f, \"work\": %f}\n", Since(start), busy, kernels * on);
}

void RunRandom(double on, double off, double seconds) {
  const double steps_per_second = StepsPerSecond();
  std::mt19937 random(std::random_device{}());
  std::exponential_distribution<double> length;

  AwaitStart();
  const Clock::time_point start = Clock::now();
  double work = 0;
  while (Since(start) < seconds) {
    const double kernel = on * length(random);
    TimeSpin(static_cast<long long>(kernel * steps_per_second));
    work += kernel;
    std::this_thread::sleep_for(Seconds(off * length(random)));
  }
  std::printf("{\"elapsed\": %f, \"work\": %f}\n", Since(start), work);
}

[[noreturn]] void RunBrief(double on) {
  const Clock::time_point start = Clock::now();
  double busy = 0;
  while (busy < on) busy += TimeSpin(1'000'000);
  std::printf("{\"elapsed\": %f, \"busy\": %f}\n", Since(start), busy);
  std::exit(0);
}

void RunCopy(double seconds) {
  constexpr size_t kBytes = size_t{256} << 20;
  void* host = nullptr;
  void* device = nullptr;
  Check(cudaMallocHost(&host, kBytes));
  Check(cudaMalloc(&device, kBytes));

  AwaitStart();
  const Clock::time_point start = Clock::now();
  size_t copied = 0;
  for (; Since(start) < seconds; copied += kBytes) {
    Check(cudaMemcpy(device, host, kBytes, cudaMemcpyHostToDevice));
  }
  std::printf("{\"elapsed\": %f, \"bytes\": %zu}\n", Since(start), copied);
}

void RunUntilFlag(void (*kernel)(const volatile int*), int blocks, int threads, double seconds) {
  int* flag = nullptr;
  cudaStream_t stream;
  Check(cudaMalloc(&flag, sizeof *flag));
  Check(cudaMemset(flag, 0, sizeof *flag));
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  int* raised = nullptr;
  Check(cudaMallocHost(&raised, sizeof *raised));
  *raised = 1;

  AwaitStart();
  const Clock::time_point start = Clock::now();
  kernel<<<blocks, threads>>>(flag);
  Check(cudaGetLastError());
  std::this_thread::sleep_for(Seconds(seconds));
  Check(cudaMemcpyAsync(flag, raised, sizeof *flag, cudaMemcpyHostToDevice, stream));
  Check(cudaDeviceSynchronize());
  std::printf("{\"elapsed\": %f}\n", Since(start));
}

void RunHold(size_t mebibytes) {
  void* device = nullptr;
  Check(cudaMalloc(&device, mebibytes << 20));
  AwaitStart();
  std::puts("{}");
}

}  // namespace

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "spin" && argc == 5) {
    RunSpin(std::stod(argv[2]) / 1000, std::stod(argv[3]) / 1000, std::stod(argv[4]));
  } else if (mode == "random" && argc == 5) {
    RunRandom(std::stod(argv[2]) / 1000, std::stod(argv[3]) / 1000, std::stod(argv[4]));
  } else if (mode == "brief" && argc == 3) {
    RunBrief(std::stod(argv[2]) / 1000);
  } else if (mode == "copy" && argc == 3) {
    RunCopy(std::stod(argv[2]));
  } else if (mode == "poll" && argc == 3) {
    RunUntilFlag(Poll, 24, 512, std::stod(argv[2]));
  } else if (mode == "hash" && argc == 5) {
    RunUntilFlag(Hash, std::stoi(argv[2]), std::stoi(argv[3]), std::stod(argv[4]));
  } else if (mode == "hold" && argc == 3) {
    RunHold(std::stoul(argv[2]));
  } else {
    std::fputs("usage: see the head of load.cu\n", stderr);
    return 2;
  }
  while (std::getchar() != EOF) {
  }
}

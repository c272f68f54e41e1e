#pragma once

#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "fake_nvml/fake_gpu.h"
#include "support/process.h"

namespace gputally {

// Where a Daemon keeps its leases, within its node's files.
inline constexpr char kLeaseFile[] = "run/gputally.sock.leases";

// One release's folder in tests/e2e/released. Throws std::runtime_error if a file is missing.
class Release {
 public:
  static std::vector<Release> All();
  // Those whose folder has a file or directory of that name. Throws if there are none.
  static std::vector<Release> With(const std::string& name);
  // The lines of that file in every release that has it.
  static std::vector<std::string> AllLines(const std::string& name);

  explicit Release(std::string version) : version_(std::move(version)) {}

  std::string Path(const std::string& name) const;
  std::string File(const std::string& name) const;
  // Without blank lines and comments. Also throws if none is left.
  std::vector<std::string> Lines(const std::string& name) const;

  // Its lease file, as if this boot had written it about `holder`. With `later_ticks`, it is about
  // another process that had the same pid.
  std::string LeaseFile(const FakeGpu& gpu, const Process& holder, int later_ticks = 0) const;

  friend void PrintTo(const Release& release, std::ostream* stream) { *stream << release.version_; }

 private:
  std::string version_;
};

}  // namespace gputally

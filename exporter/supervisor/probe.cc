#include "supervisor/probe.h"

#include <system_error>

#include "base/units.h"
#include "sources/cuda/probe_output.h"

namespace gputally {
namespace {

constexpr char kProbeName[] = "gputally-cuda-probe";
constexpr size_t kMaxOutputBytes = 1U << 20U;

}  // namespace

Probe::Probe(EventLoop& loop, const std::string& path, std::vector<std::string> environment,
             Duration deadline, std::function<void(const Result&)> on_done,
             std::function<void()> on_exit)
    : path_(path.empty() ? BesideThisBinary(kProbeName) : path),
      on_done_(std::move(on_done)),
      on_exit_(std::move(on_exit)),
      timeout_failure_(path_ + " did not finish within " + FormatDuration(deadline)),
      deadline_(loop, [this] { Finish({.failure = timeout_failure_}); }) {
  try {
    child_.emplace(
        loop, ChildProcess::Launch{path_, kProbeName, std::move(environment)},
        [this](std::string_view bytes) {
          output_ += bytes;
          if (output_.size() > kMaxOutputBytes) Finish({.failure = path_ + " printed too much"});
        },
        [this](const std::string& failure) { OnExit(failure); });
    deadline_.After(deadline);
  } catch (const std::system_error& error) {
    timeout_failure_ = error.what();
    deadline_.After({});
  }
}

void Probe::Cancel() {
  deadline_.Cancel();
  on_done_ = nullptr;
  if (child_) child_->Stop();
}

void Probe::OnExit(const std::string& failure) {
  child_.reset();
  Result result;
  try {
    if (!failure.empty()) throw std::runtime_error(failure);
    result.report = ParseProbeOutput(output_);
    result.failure = result.report->error;
    if (!result.report->obstacle.empty()) result.failure += " (" + result.report->obstacle + ")";
  } catch (const std::runtime_error& error) {
    result.failure = path_ + ": " + error.what();
  }
  Finish(result);
  on_exit_();
}

void Probe::Finish(const Result& result) {
  const auto on_done = std::move(on_done_);
  Cancel();
  if (on_done) on_done(result);
}

}  // namespace gputally

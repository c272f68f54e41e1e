#include "sources/allocations/slurm.h"

#include <fmt/core.h>

#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <random>
#include <stdexcept>
#include <utility>

#include "sources/allocations/slurm_jobs.h"
#include "sources/host/program.h"
#include "sources/owners/label.h"

namespace gputally::slurm {
namespace {

// Without AutoDetect, Slurm groups its list by type in the order of slurm.conf, which is not read.
void CheckTypes(const Answer& answer, const Gres& gres) {
  for (const GivenGpu& gpu : answer.gpus) {
    const auto position = static_cast<size_t>(gpu.position);
    if (gpu.type.empty() || position >= gres.types.size() || gres.types[position] == gpu.type)
      continue;
    throw std::runtime_error(
        "Slurm's order of GPU types is not that of gres.conf; list Slurm's GPUs in "
        "owners.slurm_gpus");
  }
}

}  // namespace

Gres ReadOrder(const Options& options) {
  if (options.gpus.empty()) return ReadGres(options.gres_conf, options.node);
  return {{SlurmOrder::Kind::kSetting, options.gpus}};
}

// What the reading thread and the asking one share.
class Reader::Asker : public std::enable_shared_from_this<Asker> {
 public:
  explicit Asker(Options options) : options_(std::move(options)) {}

  State Read(Workers& thread) {
    const JobCgroups cgroups = ListJobCgroups(options_.sysfs);
    std::unique_lock lock(mutex_);
    jobs_.See(cgroups, Clock::now());
    if (!asking_ && jobs_.Next(Clock::now())) {
      asking_ = thread.Run([self = shared_from_this()] { self->AskAll(); });
      if (!asking_) throw std::runtime_error("no thread can be started");
      idle_.wait_for(lock, options_.patience, [this] { return !asking_; });
    }
    return {jobs_.TakeAllocations(), order_, jobs_.Failure(Clock::now())};
  }

 private:
  void AskAll() {
    const Gres gres = ReadOrder(options_);
    std::unique_lock lock(mutex_);
    order_ = gres.order;
    while (const std::optional<Jobs::Question> question = jobs_.Next(Clock::now())) {
      lock.unlock();
      Ask(*question, gres);
      lock.lock();
    }
    asking_ = false;
    idle_.notify_all();
  }

  void Ask(const Jobs::Question& question, const Gres& gres) {
    const std::string marker = fmt::format("-{:08x}{:08x}", random_(), random_());
    std::string text;
    try {
      text = Run({"scontrol", "show", "job", "-d", question.id}, marker);
      Answer answer = ParseAnswer(text, question.id, marker, options_.node);
      // A job that was requeued to another node can leave its cgroup behind here.
      name_is_right_ |= answer.names_node;
      if (name_is_right_ && !answer.names_node) answer.gpus.clear();
      CheckTypes(answer, gres);
      if (!answer.owner.has_user() && !answer.gpus.empty()) {
        text.clear();
        answer.owner.user = UserOf(answer.owner.slurm_job);
      }
      const std::scoped_lock lock(mutex_);
      jobs_.Answered(question, std::move(answer));
    } catch (const std::exception& error) {
      const std::string cause = error.what();
      const std::scoped_lock lock(mutex_);
      if (cause.find("Invalid job id") != std::string::npos) {
        jobs_.Refused(question, "Slurm does not show it; with PrivateData=jobs, use the prolog",
                      Clock::now());
      } else if (!text.empty()) {
        jobs_.Refused(question, cause, Clock::now());
      } else {
        jobs_.Failed(question, cause, std::uniform_real_distribution()(random_), Clock::now());
      }
    }
  }

  // From an answer that has none of the user's own text in it.
  std::string UserOf(const std::string& job) const {
    const std::string text = Run({"squeue", "-h", "-t", "all", "-j", job, "-o", "%u"}, "");
    const std::vector<std::string_view> users = Split(text, "\n");
    return users.empty() ? Owner::Unknown().user : LabelText(Trim(users.front()));
  }

  std::string Run(std::vector<std::string> arguments, std::string_view marker) const {
    arguments.front() = std::filesystem::path(options_.programs) / arguments.front();
    return RunProgram(arguments, {fmt::format("SLURM_TIME_FORMAT=%s{}", marker)}, options_.timeout);
  }

  const Options options_;
  std::random_device random_;  // Only the asking thread uses these two.
  bool name_is_right_ = false;

  std::mutex mutex_;
  std::condition_variable idle_;
  Jobs jobs_;
  SlurmOrder order_;
  bool asking_ = false;
};

Reader::Reader(Options options) : asker_(std::make_shared<Asker>(std::move(options))) {}

Reader::State Reader::Read() { return asker_->Read(thread_); }

}  // namespace gputally::slurm

#include "sources/allocations/slurm.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <random>
#include <stdexcept>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "sources/allocations/slurm_gres.h"
#include "sources/allocations/slurm_jobs.h"
#include "sources/host/program.h"

namespace gputally::slurm {
namespace {

std::string RunSlurm(const Options& options, std::vector<std::string> arguments,
                     std::string_view marker = "") {
  arguments.front() = std::filesystem::path(options.programs) / arguments.front();
  return RunProgram(arguments, {fmt::format("SLURM_TIME_FORMAT=%s{}", marker)}, options.timeout);
}

Moment BothClocks() {
  return {Clock::now(), std::chrono::floor<Duration>(std::chrono::system_clock::now())};
}

}  // namespace

const std::string& OrderReader::Scontrol(std::vector<std::string> arguments, Output& output) const {
  if (output.read > Clock::now() - std::chrono::hours(1)) return output.text;
  arguments.insert(arguments.begin(), "scontrol");
  try {
    output = {RunSlurm(options_, std::move(arguments)), Clock::now()};
  } catch (const std::runtime_error&) {
    // What it printed before still serves, and it is asked again for the next job.
    output.read.reset();
  }
  return output.text;
}

SlurmOrder OrderReader::Read() {
  using Kind = SlurmOrder::Kind;
  if (!options_.gpus.empty()) return {Kind::kSetting, options_.gpus};
  SlurmOrder order = ReadGres(options_.gres_conf, options_.node);
  if (order.kind != Kind::kNvml && order.kind != Kind::kNvidia) return order;
  if (may_ask_ && order.names.empty() && order.declared.empty()) {
    order.declared = ParseDeclared(GresOfNode(Scontrol({"show", "node", options_.node}, node_)));
  }
  order.interleaves_mig = order.kind == Kind::kNvml && InterleavesMig(Scontrol({"-V"}, version_));
  return order;
}

// What the reading thread and the asking one share.
class Reader::Asker : public std::enable_shared_from_this<Asker> {
 public:
  explicit Asker(Options options)
      : options_(std::move(options)),
        finder_(options_.sysfs, options_.procfs),
        order_reader_(options_, true) {}

  State Read(Workers& thread) {
    const JobCgroups cgroups = finder_.List();
    std::unique_lock lock(mutex_);
    jobs_.See(cgroups, Clock::now());
    const bool lists = !asking_ && finder_.has_found_slurm() && Clock::now() >= next_listing_;
    if (lists) next_listing_ = Clock::now() + Jobs::kLastRecheck;
    if (lists || (!asking_ && jobs_.Next(Clock::now()))) {
      asking_ = thread.Run([self = shared_from_this(), lists] { self->AskAll(lists); });
      if (!asking_) throw std::runtime_error("no thread can be started");
      idle_.wait_for(lock, options_.wait_limit, [this] { return !asking_; });
    }
    const Time now = Clock::now();
    return {.allocations = jobs_.TakeAllocations(),
            .order = order_,
            .failure = jobs_.Failure(now),
            .awaited = lacks_programs_ ? std::set<std::string>() : jobs_.Unanswered(),
            .untold = jobs_.Untold(lacks_programs_ ? now : now - Jobs::kMemory),
            .holders = jobs_.Holders()};
  }

 private:
  void AskAll(bool lists) {
    order_is_fresh_ = false;
    if (lists) FindJobsWithoutCgroup();
    std::unique_lock lock(mutex_);
    while (const std::optional<Jobs::Question> question = jobs_.Next(Clock::now())) {
      lock.unlock();
      Ask(*question);
      lock.lock();
    }
    asking_ = false;
    idle_.notify_all();
  }

  // squeue costs the controller much more than sinfo, so it runs only when a GPU is unaccounted
  // for.
  void FindJobsWithoutCgroup() try {
    if (Config().empty() || ContainsAllJobs(Config())) return;
    const std::vector<std::string> used =
        UsedGpus(RunSlurm(options_, {"sinfo", "-ahN", "-n", options_.node, "-O", "GresUsed:4000"}));
    std::unique_lock lock(mutex_);
    if (std::ranges::all_of(used, [&](const std::string& gpu) { return jobs_.IsGiven(gpu); }))
      return;
    lock.unlock();
    const std::string ids =
        RunSlurm(options_, {"squeue", "-ah", "-w", options_.node, "-t", "running", "-o", "%A"});
    lock.lock();
    for (const std::string_view id : Split(ids, " \n")) {
      if (ParseNumber<uint32_t>(id)) jobs_.SeeListed(std::string(id), Clock::now());
    }
  } catch (const std::runtime_error& error) {
    log::Debug("cannot list Slurm's jobs: {}", error.what());
  }

  // What `scontrol show config` printed within the last hour. Empty if it never has.
  const std::string& Config() { return order_reader_.Scontrol({"show", "config"}, config_); }

  void Ask(const Jobs::Question& question) {
    const std::string marker = fmt::format("-{:08x}{:08x}", random_(), random_());
    std::string text;
    try {
      text = RunSlurm(options_, {"scontrol", "show", "job", "-d", question.id}, marker);
      Answer answer = ParseAnswer(text, question.id, marker, options_.node);
      // A job that was requeued to another node can leave its cgroup behind here.
      name_is_right_ |= answer.names_node;
      if (name_is_right_ && !answer.names_node) answer.gpus.clear();
      if (!answer.owner.has_user() && !answer.gpus.empty()) {
        text.clear();
        answer.owner.user = UserOf(answer.owner.slurm_job);
      }
      std::optional<SlurmOrder> order;
      if (!answer.gpus.empty() && !std::exchange(order_is_fresh_, true)) {
        order = order_reader_.Read();
      }
      const std::scoped_lock lock(mutex_);
      lacks_programs_ = false;
      if (order) order_ = std::move(*order);
      jobs_.Answered(question, std::move(answer), BothClocks());
    } catch (const std::exception& error) {
      TakeFailure(question, error.what(), !text.empty());
    }
  }

  void TakeFailure(const Jobs::Question& question, const std::string& cause, bool was_answered) {
    const bool no_such_job = cause.find("Invalid job id") != std::string::npos;
    const bool forgotten = no_such_job && IsForgotten(question);
    const std::scoped_lock lock(mutex_);
    lacks_programs_ = cause.starts_with("cannot run ");
    if (forgotten) {
      // It may have had GPUs. Such a job counts as one.
      jobs_.Answered(
          question,
          {.owner = {.slurm_job = question.id}, .gpus = UntoldGpus(question.id, 1), .over = true},
          BothClocks());
    } else if (no_such_job) {
      jobs_.Refused(question, "Slurm does not show it; with PrivateData=jobs, use the prolog",
                    BothClocks());
    } else if (was_answered) {
      jobs_.Refused(question, cause, BothClocks());
    } else {
      jobs_.Failed(question, cause, std::uniform_real_distribution()(random_), Clock::now());
    }
  }

  // Slurm has the same words for a job that ended long ago and for one that it hides.
  bool IsForgotten(const Jobs::Question& question) {
    {
      const std::scoped_lock lock(mutex_);
      const Content content = jobs_.MostContent(question);
      if (content == Content::kNothing) return true;
      if (content == Content::kStep && jobs_.IsNew(question)) return false;
    }
    if (ShowsAllJobs(config_.text)) config_.read.reset();  // PrivateData may have been set since.
    return ShowsAllJobs(Config());
  }

  // From an answer that has none of the user's own text in it.
  std::string UserOf(const std::string& job) const {
    const std::string text =
        RunSlurm(options_, {"squeue", "-h", "-t", "all", "-j", job, "-o", "%u(%U)"});
    const std::vector<std::string_view> users = Split(text, "\n");
    return users.empty() ? Owner::Unknown().user : UserLabel(Trim(users.front()));
  }

  const Options options_;
  JobCgroupFinder finder_;  // Only the reading thread uses it.

  // Only the asking thread uses these.
  OrderReader order_reader_;
  std::random_device random_;
  bool name_is_right_ = false;
  bool order_is_fresh_ = false;
  OrderReader::Output config_;

  std::mutex mutex_;
  std::condition_variable idle_;
  Jobs jobs_;
  SlurmOrder order_;
  Time next_listing_ = Clock::now() + Jobs::kFirstRecheck;
  bool asking_ = false;
  bool lacks_programs_ = false;
};

Reader::Reader(Options options) : asker_(std::make_shared<Asker>(std::move(options))) {}

Reader::State Reader::Read() { return asker_->Read(thread_); }

}  // namespace gputally::slurm

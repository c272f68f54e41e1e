#include "tester/test_child.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <system_error>

#include "base/text.h"
#include "base/units.h"
#include "model/accounting/owner.h"
#include "model/inventory/uuid.h"

namespace gputally {
namespace {

// CUDA starts slowly with many GPUs, and compiles the kernels.
constexpr int kPatienceForStart = 6;
// A GPU that is all wrong has something to say at every launch.
constexpr size_t kMaxTexts = 5;

void AddOnce(std::vector<std::string>& texts, std::string text) {
  if (texts.size() < kMaxTexts && std::ranges::count(texts, text) == 0)
    texts.push_back(std::move(text));
}

}  // namespace

TestChild::TestChild(EventLoop& loop, const std::vector<std::string>& uuids,
                     const std::string& request, Duration patience)
    : loop_(loop),
      patience_(patience),
      start_(loop.now()),
      deadline_(loop, [this] { OnSilence(); }) {
  std::vector<std::string> names;
  std::ranges::transform(uuids, std::back_inserter(names), CudaUuid);
  std::vector<std::string> environment = Environment("CUDA_VISIBLE_DEVICES");
  environment.push_back("CUDA_VISIBLE_DEVICES=" + Join(names, ","));
  const std::string program = Owner::Test().unit;
  try {
    child_.emplace(
        loop,
        ChildProcess::Launch{BesideThisBinary(program), program, std::move(environment),
                             request + '\n'},
        [this](std::string_view bytes) { OnOutput(bytes); },
        [this](const std::string& failure) {
          child_.reset();
          GiveUp("the test's program " + (failure.empty() ? "ended early" : failure));
        });
    deadline_.After(kPatienceForStart * patience_);
  } catch (const std::system_error& error) {
    GiveUp(error.what());
  }
}

void TestChild::GiveTurn() {
  waits_ = false;
  copies_ = true;
  deadline_.After(patience_);
  child_->Send("\n");
}

void TestChild::GiveUp(std::string why) {
  if (is_done_) return;
  run_.skipped.push_back(std::move(why));
  Finish();
}

void TestChild::Finish() {
  is_done_ = true;
  waits_ = copies_ = false;
  run_.seconds = Seconds(loop_.now() - start_);
  deadline_.Cancel();
  if (child_) child_->Stop();
}

void TestChild::OnSilence() {
  if (!is_ready_)
    return GiveUp("CUDA did not start within " + FormatDuration(kPatienceForStart * patience_));
  NoteBreakdown("it hung");
}

void TestChild::NoteBreakdown(const std::string& how) {
  if (peer_copies_.empty()) {
    run_.breakdown = fmt::format("{} in the {} part", how, stage_);
  } else {
    peer_copies_.back().breakdown = how;
  }
  Finish();
}

void TestChild::OnOutput(std::string_view bytes) {
  unread_ += bytes;
  for (size_t end = 0; !is_done_ && (end = unread_.find('\n')) != std::string::npos;) {
    OnLine(std::string_view(unread_).substr(0, end));
    unread_.erase(0, end + 1);
  }
}

void TestChild::OnLine(std::string_view line) {
  std::vector<std::string_view> words = Split(line, " ");
  if (words.empty()) return;
  const std::string_view key = words.front();
  const std::string text = Printable(Trim(line.substr(line.find(key) + key.size())));
  words.resize(4);
  const auto number = [&](size_t word) {
    const double value = ParseNumber<double>(words[word]).value_or(0);
    return std::isfinite(value) ? value : 0;
  };
  const auto whole = [&](size_t word) { return ParseNumber<int>(words[word]).value_or(0); };
  const std::optional<Measure> measure = MeasureNamed(words[1]);
  is_ready_ |= key == "ready";
  if (is_ready_) deadline_.After(patience_);

  if (key == "stage") {
    stage_ = text;
  } else if (key == "peak" && measure && number(2) > 0) {
    run_.peaks[*measure] = number(2);
  } else if (key == "figure" && !peer_copies_.empty()) {
    peer_copies_.back().speed = number(2);
  } else if (key == "figure" && measure) {
    run_.measures[*measure] = std::max(run_.measures[*measure], {number(2)});
  } else if (key == "covered") {
    run_.covered_bytes = number(1);
    run_.total_bytes = number(2);
  } else if (key == "slowest" && (!run_.slowest_sm || number(3) < run_.slowest_sm->share)) {
    run_.slowest_sm = {Printable(words[1]), whole(2), number(3)};
  } else if (key == "pair") {
    peer_copies_.push_back({whole(1), whole(2), whole(3) != 0});
  } else if (key == "wrong" && !peer_copies_.empty()) {
    peer_copies_.back().wrong = text;
  } else if (key == "wrong" || key == "skipped") {
    AddOnce(key == "wrong" ? run_.wrong : run_.skipped, text);
  } else if (key == "wait") {
    waits_ = true;
    deadline_.Cancel();
  } else if (key == "next") {
    copies_ = false;
  } else if (key == "breakdown" && is_ready_) {
    NoteBreakdown("it broke down with " + text);
  } else if (key == "breakdown" || key == "error") {
    GiveUp((is_ready_ ? "CUDA failed with " : "CUDA does not start: ") + text);
  } else if (key == "end") {
    Finish();
  }
}

}  // namespace gputally

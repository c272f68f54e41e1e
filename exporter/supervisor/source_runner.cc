#include "supervisor/source_runner.h"

#include <algorithm>
#include <memory>

#include "base/log.h"

namespace gputally {

SourceRunner::SourceRunner(EventLoop& loop, Node& node, std::vector<SourceRow> rows, Timing timing,
                           std::function<void()> on_change)
    : loop_(loop),
      node_(node),
      timing_(timing),
      on_change_(std::move(on_change)),
      timer_(loop, [this] { Poll(); }) {
  for (SourceRow& row : rows) {
    row.forget(node_);
    sources_.emplace_back(loop, std::move(row));
  }
  timer_.After({});
}

bool SourceRunner::heard_from_all() const {
  return std::ranges::all_of(sources_, [this](const Running& each) {
    return node_.host().sources().contains(each.row.source);
  });
}

void SourceRunner::Poll() {
  const Time now = loop_.now();
  timer_.At(NextOnGrid(timing_.epoch, timing_.interval, now));
  for (Running& source : sources_) {
    if (!source.reading && now + timing_.interval / 2 >= source.due) Read(source);
  }
  // The page is renewed at every interval, even if every read blocks.
  on_change_();
}

void SourceRunner::Read(Running& source) {
  const SourceRow& row = source.row;
  const bool waits_for_news = row.pace == Duration(0);
  const auto result = std::make_shared<SourceRow::Result>();
  const auto fail = [this, &row](const std::string& failure) {
    Finish(row, {row.forget, failure});
  };
  const auto on_end = [this, &source, result, fail, waits_for_news](const std::string& failure) {
    source.reading = false;
    if (!failure.empty()) return fail(failure);
    Finish(source.row, *result);
    if (waits_for_news && result->failure.empty()) Read(source);
  };
  source.reading = source.thread.Run(
      [result, read = row.read] { *result = read(); },
      timing_.timeout + (waits_for_news ? timing_.interval : Duration(0)), fail, on_end);
  if (!source.reading) return fail("no thread can be started");
  source.due = loop_.now() + row.pace;
}

void SourceRunner::Finish(const SourceRow& row, const SourceRow::Result& result) {
  if (result.change) result.change(node_);
  const std::string unused = result.attempt ? result.attempt(node_) : "";
  const std::string& failure = result.failure.empty() ? unused : result.failure;
  if (node_.host().RecordRead(row.source, failure, loop_.moment().wall)) {
    log::Warning("source {}: {}", NameOf(row.source), failure);
  }
  on_change_();
}

}  // namespace gputally

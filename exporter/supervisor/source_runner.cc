#include "supervisor/source_runner.h"

#include <algorithm>

#include "base/log.h"
#include "base/units.h"
#include "loop/now.h"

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
    sources_.emplace_back(std::move(row));
  }
  timer_.After({});
}

bool SourceRunner::heard_from_all() const {
  return std::ranges::all_of(sources_, [this](const Running& each) {
    return node_.host().sources().contains(each.row.source);
  });
}

void SourceRunner::Poll() {
  const Time now = Clock::now();
  timer_.At(NextOnGrid(timing_.epoch, timing_.interval, now));
  for (Running& source : sources_) {
    if (!source.reading_since) {
      if (now + timing_.interval / 2 >= source.due) Read(source, now);
    } else if (now - *source.reading_since >=
               timing_.timeout +
                   (source.row.pace == Duration(0) ? timing_.interval : Duration(0))) {
      Finish(source.row,
             {source.row.forget, "no answer within " + FormatDuration(timing_.timeout)});
    }
  }
  // The page is renewed at every interval, even if every read blocks.
  on_change_();
}

void SourceRunner::Read(Running& source, Time now) {
  // The worker touches only its own copies: it may outlive this object, and the loop with it.
  const bool started = source.worker.Run([this, &source, row = source.row, post = loop_.Poster()] {
    SourceRow::Result result;
    try {
      result = row.read();
    } catch (const std::exception& error) {
      result = {row.forget, error.what()};
    }
    post([this, &source, result] {
      source.reading_since.reset();
      Finish(source.row, result);
      if (source.row.pace == Duration(0) && result.failure.empty()) Read(source, Clock::now());
    });
  });
  if (!started) return Finish(source.row, {source.row.forget, "no thread can be started"});
  source.reading_since = now;
  source.due = now + source.row.pace;
}

void SourceRunner::Finish(const SourceRow& row, const SourceRow::Result& result) {
  if (result.change) result.change(node_);
  const std::string unused = result.attempt ? result.attempt(node_) : "";
  const std::string& failure = result.failure.empty() ? unused : result.failure;
  if (node_.host().RecordRead(row.source, failure, WallNow())) {
    log::Warning("source {}: {}", NameOf(row.source), failure);
  }
  on_change_();
}

}  // namespace gputally

#include "tester/test_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "record/board.h"
#include "record/table.h"

namespace gputally {
namespace {

Cell ResultCell(const TestedGpu& gpu) {
  using enum TestResult::Outcome;
  if (gpu.is_held) return {"in use"};
  std::string word(gpu.result.Word());
  std::ranges::replace(word, '_', ' ');
  if (gpu.result.outcome == kPassed) return {word, Colour::kGreen};
  return {word, gpu.result.outcome >= kBroken ? Colour::kRed : Colour::kYellow};
}

std::string WholeCell(std::optional<double> value, const char* unit) {
  return value ? fmt::format("{:.0f} {}", *value, unit) : "-";
}

}  // namespace

std::string TestText(const std::vector<TestedGpu>& gpus, bool was_long) {
  using enum Measure;
  std::vector<Row> rows = {TitleRow({"GPU", "NAME", "RESULT", "MEMORY", "READS", "OF PEAK", "CLOCK",
                                     "TO GPU", "FROM GPU", "TO PEER", "POWER", "HEAT"})};
  std::string findings;
  for (const TestedGpu& gpu : gpus) {
    const Measures& measures = gpu.result.measures;
    const auto cell = [&](Measure measure) {
      return Cell{measures[measure] ? MeasureText(measure, *measures[measure]) : "-"};
    };
    const std::optional<double> peak = gpu.run.peaks[kMemoryRead];
    rows.push_back(
        {{std::to_string(gpu.number)},
         {TerminalText(gpu.identity.name)},
         ResultCell(gpu),
         {gpu.run.covered_bytes > 0 ? SizeCell(gpu.run.covered_bytes) : "-"},
         cell(kMemoryRead),
         {peak && measures[kMemoryRead] ? PercentCell(*measures[kMemoryRead] / *peak) : "-"},
         cell(kTrueClock),
         cell(kCopyToGpu),
         cell(kCopyFromGpu),
         cell(kPeerCopy),
         {WholeCell(gpu.run.mean_watts, "W")},
         {WholeCell(gpu.run.most_celsius, "C")}});
    for (const std::string& finding : gpu.result.findings)
      findings += fmt::format("GPU {}: {}\n", gpu.number, TerminalText(finding, 300));
  }
  for (Row& row : rows) row.resize(row.size() - (was_long ? 0 : 2));
  return Table(rows) + (findings.empty() ? "" : '\n' + findings);
}

std::string TestJson(const std::vector<TestedGpu>& gpus, bool was_recorded) {
  auto list = JsonKeys::Json::array();
  for (const TestedGpu& gpu : gpus) {
    const TestRun& run = gpu.run;
    JsonKeys::Json json = {{"gpu", gpu.number},
                           {"uuid", gpu.identity.uuid},
                           {"serial", gpu.identity.serial},
                           {"name", gpu.identity.name},
                           {"in_use", gpu.is_held}};
    json.update(EncodeJson(gpu.result));
    json.update({{"peaks", EncodeJson(run.peaks)},
                 {"covered_bytes", WholeOrNull(run.covered_bytes)},
                 {"memory_total_bytes", WholeOrNull(run.total_bytes)},
                 {"slowest_sm_ratio", run.slowest_sm ? EncodeJson(run.slowest_sm->share) : nullptr},
                 {"mean_power_watts", EncodeJson(run.mean_watts)},
                 {"max_temperature_celsius", EncodeJson(run.most_celsius)}});
    list.push_back(std::move(json));
  }
  return JsonText({{"recorded", was_recorded}, {"gpus", std::move(list)}}, 2) + '\n';
}

}  // namespace gputally

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "base/dates.h"
#include "base/text.h"
#include "overview/sections.h"
#include "overview/widgets.h"
#include "record/report.h"

namespace gputally {
namespace {

using Row = UsageSummary::Row;

constexpr size_t kColours = 6;  // Those after the largest six share one more.
constexpr size_t kMaxRows = 100;
constexpr double kChartHeight = 100;

Html Links(UsageChoice chosen, bool has_csv) {
  const auto link = [&](UsageChoice choice, std::string_view text) {
    return Html(R"(<a href="{}#usage" aria-current="{}">{}</a>)", choice.Address(),
                choice == chosen ? "true" : "false", text);
  };
  Html periods;
  for (size_t i = 0; i < std::size(kUsagePeriods); ++i) {
    periods += link({i, chosen.key}, kUsagePeriods[i].link);
  }
  Html keys;
  for (size_t i = 0; i < std::size(kUsageKeys); ++i)
    keys += link({chosen.period, i}, kUsageKeys[i]);
  return Html(R"(<div class="choices"><nav>{}</nav><nav>{}</nav>{}</div>)", periods, keys,
              has_csv ? Html(R"(<a href="{}.csv" download>CSV</a>)", chosen.Address()) : Html());
}

bool IsCharted(const Row& row) { return row.mig_profile.empty() && row.amounts.held > 0; }

// `rows` are in the table's order.
size_t ColourOf(const std::string& name, const std::vector<Row>& rows) {
  const size_t named = std::min(rows.size(), kColours);
  for (size_t i = 0; i < named; ++i) {
    if (IsCharted(rows[i]) && rows[i].name == name) return i;
  }
  return kColours;
}

// The least of 1, 2 and 5 times a power of ten that is no less.
double RoundedUp(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  for (const double factor : {1, 2, 5}) {
    if (value <= factor * power) return factor * power;
  }
  return 10 * power;
}

Html Chart(const UsageSummary& usage, const std::vector<Row>& rows, std::string_view step_name) {
  std::vector<std::vector<double>> stacks;
  double highest = 0;
  for (const UsageSummary::Step& step : usage.steps) {
    std::vector<double>& hours = stacks.emplace_back(kColours + 1);
    double sum = 0;
    for (const Row& row : step.rows) {
      if (!IsCharted(row)) continue;
      hours[ColourOf(row.name, rows)] += row.amounts.held / 3600;
      sum += row.amounts.held / 3600;
    }
    highest = std::max(highest, sum);
  }
  if (highest <= 0) return {};
  const double top = RoundedUp(highest);
  Html bars;
  for (size_t i = 0; i < stacks.size(); ++i) {
    double y = kChartHeight;
    for (size_t colour = 0; colour <= kColours; ++colour) {
      const double hours = stacks[i][colour];
      if (hours <= 0) continue;
      y -= kChartHeight * hours / top;
      bars += Html(R"(<rect class="c{}" x="{}.1" y="{:.2f}" width=".8" height="{:.2f}">)"
                   "<title>{}: {}, {:.1f} h</title></rect>",
                   colour, i, y, kChartHeight * hours / top, usage.steps[i].time,
                   colour < kColours ? rows[colour].name : "others", hours);
    }
  }
  return Html(
      R"(<figure><figcaption class="axis">{0:g} GPU-hours held in {1} {2}</figcaption>)"
      R"(<svg viewBox="0 0 {3} {4}" preserveAspectRatio="none" role="img" )"
      R"(aria-label="GPU-hours held in each {2}"><path d="M0 0H{3}M0 50H{3}M0 {4}H{3}"/>{5})"
      R"(</svg><div class="pair axis"><span>{6}</span><span>{7}</span></div></figure>)",
      top, step_name == "hour" ? "an" : "a", step_name, stacks.size(), kChartHeight, bars,
      usage.steps.front().time, usage.steps.back().time);
}

Html TableRow(const Row& row, const std::vector<Row>& rows, const ReportUnits& units) {
  const Amounts& sum = row.amounts;
  const auto figure = [&](double value) {
    return row.mig_profile.empty() ? fmt::format("{:.1f}", value) : SizeText({});
  };
  return Html(
      R"(<tr data-key="{} {}"><th>{}{}{}</th>)"
      "<td>{:.1f}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>",
      row.name, row.mig_profile,
      IsCharted(row) ? Html(R"(<i class="c{}"></i>)", ColourOf(row.name, rows)) : Html(),
      row.name.empty() ? Html(R"(<span class="dim">none</span>)") : Html("<bdi>{}</bdi>", row.name),
      Tag("MIG", row.mig_profile), sum.held / units.seconds, figure(sum.busy / units.seconds),
      figure(std::max(0.0, sum.held - sum.busy) / units.seconds), figure(sum.joules / units.joules),
      row.jobs);
}

Html Figures(const UsageSummary& usage, UsageChoice choice) {
  std::vector<Row> rows = usage.rows;
  std::ranges::sort(rows, {}, [](const Row& row) {
    return std::tuple(!IsCharted(row), -row.amounts.held, row.name, row.mig_profile);
  });
  Amounts greatest;
  for (const Row& row : rows) greatest.TakeGreater(row.amounts);
  const ReportUnits units = ReportUnits::For(greatest);
  const auto title = [&](const char* time) { return fmt::format("{} {}", time, units.time); };
  Html lines;
  for (size_t i = 0; i < std::min(rows.size(), kMaxRows); ++i)
    lines += TableRow(rows[i], rows, units);
  std::vector<std::string> remarks = usage.caveats;
  if (rows.size() > kMaxRows)
    remarks.push_back(fmt::format("The CSV has all {} rows.", rows.size()));
  return Html(R"(<div class="figures">{}{}</div><small>As of {}. {}</small>)",
              Chart(usage, rows, kUsagePeriods[choice.period].step),
              rows.empty() ? Html(R"(<p class="dim">Nothing was used.</p>)")
                           : Table({kUsageKeys[choice.key], title("Held"), title("Busy"),
                                    title("Idle"), units.energy, "Jobs"},
                                   lines),
              FormatLocalTime(usage.made), Join(remarks, " "));
}

}  // namespace

Html UsageCard(const History& history) {
  const bool awaited = !history.usage && history.usage_failure.empty();
  return Html(R"(<section class="card" id="usage"><header><h2>Usage {}</h2>{}</header>)"
              "{}{}{}</section>",
              kUsagePeriods[history.choice.period].title, Links(history.choice, history.has_usage),
              history.usage_failure.empty()
                  ? Html()
                  : Html(R"(<p class="note warn">{}</p>)", history.usage_failure),
              awaited ? Html(R"(<p class="dim">It is being read.</p>)") : Html(),
              history.usage ? Figures(*history.usage, history.choice) : Html());
}

}  // namespace gputally

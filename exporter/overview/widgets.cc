#include "overview/widgets.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"

namespace gputally {
namespace {

using std::chrono::minutes;

constexpr char kUnknown[] = "–";
constexpr double kPlotWidth = 900;
constexpr double kPlotHeight = 100;
// Points are timed when their reports arrive, so neighbours meet only roughly.
constexpr double kShortestGapSeconds = 1.5;

// A stretch that was observed without a break, in the plot's coordinates.
struct Run {
  double left = 0;
  double right = 0;
  double first_y = 0;
  Html steps;
};

std::vector<Run> RunsOf(const LoadHistory& load, Time now, Duration span) {
  const double scale = kPlotWidth / Seconds(span);
  std::vector<Run> runs;
  for (const LoadHistory::Point& point : load.points()) {
    const double right = kPlotWidth - Seconds(now - point.end) * scale;
    if (right <= 0) continue;
    const double left = std::max(0.0, right - point.observed * scale);
    const double y = kPlotHeight * (1 - std::clamp(point.busy / point.observed, 0.0, 1.0));
    if (runs.empty() || left - runs.back().right > kShortestGapSeconds * scale) {
      runs.push_back({.left = left, .first_y = y});
    }
    runs.back().right = right;
    runs.back().steps += Html("V{:.0f}H{:.0f}", y, right);
  }
  return runs;
}

}  // namespace

std::string PercentText(std::optional<double> ratio) {
  return ratio ? fmt::format("{:.0f}%", *ratio * 100) : kUnknown;
}

std::string SizeText(std::optional<double> bytes) { return bytes ? FormatSize(*bytes) : kUnknown; }

std::string CountText(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string SinceText(WallTime time, WallTime now) {
  const std::string text = FormatLocalTime(time).substr(0, 16);
  const bool today = FormatLocalTime(now).starts_with(text.substr(0, 10));
  return fmt::format("{} ({} ago)", today ? text.substr(11) : text,
                     FormatAge(std::max(0.0, Seconds(now - time))));
}

Html Commands(std::string_view text) {
  Html html;
  for (bool is_code = false; !text.empty(); is_code = !is_code) {
    const std::string_view part = text.substr(0, text.find('`'));
    html += is_code ? Html("<code>{}</code>", part) : Html("{}", part);
    text.remove_prefix(std::min(text.size(), part.size() + 1));
  }
  return html;
}

std::string TitleOf(DisplayState state) {
  if (state == DisplayState::kMig) return "MIG";
  std::string title(NameOf(state));
  std::ranges::replace(title, '_', ' ');
  title.front() = static_cast<char>(std::toupper(title.front()));
  return title;
}

std::string_view ToneOf(DisplayState state) {
  using enum DisplayState;
  if (state == kFree) return "good";
  if (state == kInUse) return "used";
  if (state == kHeldIdle || state == kStalled || state == kDrained) return "warn";
  return IsSick(state) ? "bad" : "calm";
}

Html Tag(std::string_view kind, const std::string& name) {
  return name.empty() ? Html() : Html(R"( <span class="tag">{} <bdi>{}</bdi></span>)", kind, name);
}

std::string JobAddress(const Owner& owner, std::string_view up) {
  if (owner.is_pod())
    return fmt::format("{}job/{}/{}", up, PercentEncoded(owner.k8s_namespace),
                       PercentEncoded(owner.pod));
  if (!owner.slurm_job.empty()) return fmt::format("{}job/{}", up, PercentEncoded(owner.slurm_job));
  return owner.has_user() ? fmt::format("{}jobs?q={}", up, PercentEncoded(owner.user)) : "";
}

Html Who(const Owner& owner, int instance, std::string_view up) {
  Html who("<b><bdi>{}</bdi></b>", owner.user.empty() ? "somebody" : owner.user);
  for (const OwnerLabel& label : kOwnerLabels) {
    if (label.part != &Owner::user) who += Tag(label.title, owner.*label.part);
  }
  if (instance != kWholeGpu) who += Tag("MIG", std::to_string(instance));
  const std::string address = JobAddress(owner, up);
  return address.empty() ? who : Html(R"(<a class="who" href="{}">{}</a>)", address, who);
}

Html Who(const std::vector<Owner>& owners) {
  Html all;
  for (const Owner& owner : owners) all += Html("{}{}", all.empty() ? "" : ", ", Who(owner));
  return all;
}

const std::string& ShortName(const Owner& owner) {
  if (!owner.k8s_namespace.empty()) return owner.k8s_namespace;
  return owner.has_user() || owner.slurm_job.empty() ? owner.user : owner.slurm_job;
}

Html Table(const std::vector<std::string_view>& titles, const Html& rows) {
  Html head;
  for (const std::string_view title : titles) head += Html("<th>{}</th>", title);
  return Html(R"(<div class="scroll" tabindex="0"><table><thead><tr>{}</tr></thead>)"
              "<tbody>{}</tbody></table></div>",
              head, rows);
}

Html Bar(std::optional<double> part, std::optional<double> whole, std::optional<double> mark) {
  if (!part || whole.value_or(0) <= 0) return {};
  const auto percent = [&](double value) { return std::clamp(100 * value / *whole, 0.0, 100.0); };
  return Html(R"(<svg class="bar"><rect width="{:.1f}%" height="6" rx="3"/>{}</svg>)",
              percent(*part),
              mark ? Html(R"(<line x1="{0:.1f}%" x2="{0:.1f}%" y1="-3" y2="9"/>)", percent(*mark))
                   : Html());
}

Duration PlotSpan(const Node& node) {
  Time oldest = node.now();
  for (const Gpu& gpu : node.devices().gpus()) {
    if (!gpu.load.points().empty()) oldest = std::min(oldest, gpu.load.points().front().end);
  }
  for (const minutes span : {minutes(1), minutes(5)}) {
    if (node.now() - oldest < span) return span;
  }
  return LoadHistory::kLength;
}

Html LoadPlot(const LoadHistory& load, Time now, Duration span) {
  Html shapes;
  for (const Run& run : RunsOf(load, now, span)) {
    shapes += Html(R"(<path class="seen" d="M{0:.0f} 0H{1:.0f}V{2}H{0:.0f}Z"/>)"
                   R"(<path class="area" d="M{0:.0f} {2}{4}V{2}Z"/>)"
                   R"(<path class="line" d="M{0:.0f} {3:.0f}{4}"/>)",
                   run.left, run.right, kPlotHeight, run.first_y, run.steps);
  }
  return Html(R"(<svg class="plot" viewBox="0 0 {0} {1}" preserveAspectRatio="none" role="img" )"
              R"(aria-label="Busy time over the last {2}">{3})"
              R"(<path class="half" d="M0 {4}H{0}"/></svg>)"
              R"(<div class="pair axis"><span>{2} ago</span><span>now</span></div>)",
              kPlotWidth, kPlotHeight, FormatDuration(span), shapes, kPlotHeight / 2);
}

}  // namespace gputally

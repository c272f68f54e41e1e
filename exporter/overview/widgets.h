#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/node.h"
#include "model/standing.h"
#include "overview/html.h"

// The small parts of the page. A figure that is unknown shows as a dash, never as 0.
namespace gputally {

std::string PercentText(std::optional<double> ratio);
std::string SizeText(std::optional<double> bytes);
// "1 GPU", "2 GPUs".
std::string CountText(size_t count, std::string_view noun);
// "16:27 (12m ago)", with the date if that is not today.
std::string SinceText(WallTime time, WallTime now);

// "Held idle".
std::string TitleOf(Standing standing);
// The class that gives its colour.
std::string_view ToneOf(Standing standing);

// Nothing if `name` is empty.
Html Tag(std::string_view kind, const std::string& name);
// The user, and a tag for each other label.
Html Who(const Owner& owner, int instance = kWholeGpu);
Html Who(const std::vector<Owner>& owners);
// The one label that best says who it is.
const std::string& ShortName(const Owner& owner);

// It scrolls if it is too wide or too long.
Html Table(const std::vector<std::string_view>& titles, const Html& rows);

// A bar that `part` fills of `whole`, with a tick at `mark`. Nothing if either is unknown.
Html Bar(std::optional<double> part, std::optional<double> whole, std::optional<double> mark = {});

// The shortest of a few round spans that holds every GPU's history, so that all plots agree.
Duration PlotSpan(const Node& node);

// The busy share over the span before `now`. Time that was not observed stays hatched.
Html LoadPlot(const LoadHistory& load, Time now, Duration span);

}  // namespace gputally

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/node.h"
#include "overview/html.h"

// The small parts of the page. A figure that is unknown shows as a dash, never as 0.
namespace gputally {

std::string PercentText(std::optional<double> ratio);
std::string SizeText(std::optional<double> bytes);
// "40s", "12m", "3h20m".
// "1 GPU", "2 GPUs".
std::string CountText(size_t count, std::string_view noun);

// A bar that `part` fills of `whole`, with a tick at `mark`. Nothing if either is unknown.
Html Bar(std::optional<double> part, std::optional<double> whole, std::optional<double> mark = {});

// The shortest of a few round spans that holds every GPU's history, so that all plots agree.
Duration PlotSpan(const Node& node);

// The busy share over the span before `now`. Time that was not observed stays hatched.
Html LoadPlot(const LoadHistory& load, Time now, Duration span);

}  // namespace gputally

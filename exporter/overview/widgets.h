#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/assessment.h"
#include "model/node.h"
#include "overview/html.h"

// The small parts of the page. A figure that is unknown shows as a dash, never as 0.
namespace gputally {

std::string PercentText(std::optional<double> ratio);
std::string SizeText(std::optional<double> bytes);
// "1 GPU", "2 GPUs".
std::string CountText(size_t count, std::string_view noun);
// "16:27 (12m ago)", with the date if that is not today.
std::string SinceText(WallTime time, WallTime now);

// Shows what is between backticks as code.
Html Commands(std::string_view text);
// "Held idle".

std::string TitleOf(DisplayState state);
// The class that gives its colour.
std::string_view ToneOf(DisplayState state);

// Nothing if `name` is empty.
Html Tag(std::string_view kind, const std::string& name);
// The address of the job's page; or for one with no id, of its user's jobs. `up` leads from the
// page that has the link to the root.
std::string JobAddress(const Owner& owner, std::string_view up = "");
// The user, and a tag for each other label. It links to JobAddress.
Html Who(const Owner& owner, int instance = kWholeGpu, std::string_view up = "");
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

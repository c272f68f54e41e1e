#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

// A report for people. Each takes what ReportJson gives.
namespace gputally {

std::string ReportTable(const nlohmann::ordered_json& report);
std::string ReportCsv(const nlohmann::ordered_json& report);

// What a reader must know before billing from it. `period` is in seconds.
std::vector<std::string> CaveatsOf(const nlohmann::ordered_json& report, double period);

}  // namespace gputally

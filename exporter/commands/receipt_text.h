#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

// A receipt for people. Both take what ReceiptJson gives, and use the local time zone.
namespace gputally {

// Plain sentences on what went wrong or to waste, safe for a terminal.
std::vector<std::string> FindingsIn(const nlohmann::ordered_json& receipt);

std::string ReceiptText(const nlohmann::ordered_json& receipt);

}  // namespace gputally

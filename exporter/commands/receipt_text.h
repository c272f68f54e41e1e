#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

// A receipt for people. All take what ReceiptJson gives, and use the local time zone.
namespace gputally {

// Plain sentences on what went wrong or to waste, safe for a terminal.
std::vector<std::string> FindingsIn(const nlohmann::ordered_json& receipt);

// Its table: the titles, and then a row for each GPU.
std::vector<std::vector<std::string>> ReceiptCells(const nlohmann::ordered_json& receipt);

std::string ReceiptText(const nlohmann::ordered_json& receipt);

}  // namespace gputally

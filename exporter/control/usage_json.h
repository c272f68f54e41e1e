#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "store/receipt.h"
#include "store/usage_report.h"

// Reports and receipts as the daemon sends them, and as the commands take them.
namespace gputally {

// On one line. Its "rows" are what `report --format json` prints.
std::string ReportJson(const Report& report, bool is_current);

// What `job --json` prints, but for the findings.
nlohmann::ordered_json ReceiptJson(const Receipt& receipt);

// On one line. Its "receipt" is null if there is none.
std::string ReceiptReply(const std::optional<Receipt>& receipt, bool is_current,
                         double lag_seconds);

}  // namespace gputally

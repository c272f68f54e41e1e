#pragma once

#include <nlohmann/json.hpp>

#include "model/accounting/usage_record.h"

// A batch as it is stored while it is pending. Of its totals, only those that differ from `stored`
// are written.
namespace gputally {

nlohmann::ordered_json BatchToJson(const UsageBatch& batch, const UsageTotals& stored);
// Throws nlohmann's exceptions.
UsageBatch BatchFromJson(const nlohmann::ordered_json& json, UsageTotals stored);

}  // namespace gputally

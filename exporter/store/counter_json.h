#pragma once

#include <string>

#include "model/accounting/ledger.h"

// The owners' counters, as the text of counters.json.gz. They are good until the next reboot.
namespace gputally {

std::string CounterFileIn(const std::string& directory);

std::string EncodeCounters(const Ledger::Books& books, const std::string& boot_id);

// Nothing if the file is not there, is damaged, old or of another boot: the counters then start
// afresh, which Prometheus takes for what it is.
Ledger::Books LoadCounters(const std::string& directory, const std::string& boot_id);

}  // namespace gputally

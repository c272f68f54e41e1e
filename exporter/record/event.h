#pragma once

#include <string>

#include "model/health/event.h"
#include "record/json.h"

namespace gputally {

void Keys(JsonKeys& json, Event& event);

// These two are not yet safe for a terminal. Such as "ada slurm_job=501".
std::string OwnerText(const Owner& owner);
// Such as "GPU 3 (GPU-…): Xid 48: …; on it: ada slurm_job=501".
std::string EventText(const Event& event);

}  // namespace gputally

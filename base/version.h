#pragma once

namespace gputally {

const char* Version();

}  // namespace gputally

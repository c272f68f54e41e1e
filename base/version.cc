#include "base/version.h"

namespace gputally {

const char* Version() { return GPUTALLY_VERSION; }

}  // namespace gputally

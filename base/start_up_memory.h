#pragma once

namespace gputally {

// Gives back the memory that only the start needed: the free part of the heap, and the pages of the
// program and its libraries that are mapped so far. Linking and parsing touch megabytes of them
// that never run again, such as OpenSSL's while TLS is off. Those that do are mapped anew from the
// page cache. Call it only while no library is loaded that may have patched its own code.
void ReleaseStartUpMemory();

}  // namespace gputally

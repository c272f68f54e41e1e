#include "base/start_up_memory.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>

namespace gputally {
namespace {

int ReleaseReadOnlySegments(dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    // Only whole pages: the ends may be shared with a segment that has been written.
    const uintptr_t address = object->dlpi_addr + segment.p_vaddr;
    const uintptr_t start = (address + page - 1) / page * page;
    const uintptr_t end = (address + segment.p_filesz) / page * page;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

void ReleaseStartUpMemory() {
  malloc_trim(0);
  dl_iterate_phdr(ReleaseReadOnlySegments, nullptr);
}

}  // namespace gputally

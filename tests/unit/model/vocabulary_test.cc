#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <string>

#include "base/file.h"
#include "model/devices/driver_status.h"
#include "model/devices/event.h"
#include "model/devices/reason.h"
#include "model/devices/xid.h"
#include "model/host/source.h"

namespace gputally {
namespace {

template <typename Terms>
void ExpectInTheManual(const std::string& label, const Terms& terms) {
  const bool remedies =
      std::ranges::any_of(terms, [](const auto& term) { return !term.remedy.empty(); });
  std::string table = fmt::format("| `{}` | Meaning |{}\n", label,
                                  remedies ? " What to do |\n|---|---|---|" : "\n|---|---|");
  for (const auto& term : terms) {
    table += fmt::format("| `{}` | {} |{}\n", term.name, term.meaning,
                         remedies ? fmt::format(" {} |", term.remedy) : "");
  }
  const std::string page = ReadFile(GPUTALLY_SOURCE_DIR "/docs/health.md").value_or("");
  EXPECT_TRUE(page.find(table) != std::string::npos) << "docs/health.md should have:\n" << table;
}

TEST(Vocabulary, TheManualHasEachTable) {
  ExpectInTheManual("reason", kReasons);
  ExpectInTheManual("status", kDriverStatuses);
  ExpectInTheManual("source", kSources);
  ExpectInTheManual("kind", kEventKinds);
  ExpectInTheManual("cause", kXidCauses);
}

}  // namespace
}  // namespace gputally

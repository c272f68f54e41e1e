#include <string>
#include <gmock/gmock.h>
#include <fmt/format.h>
#include "base/file.h"
#include "model/devices/driver_status.h"
#include "model/devices/reason.h"
#include "model/host/source.h"

namespace gputally {
namespace {

template <typename Terms>
void ExpectInTheManual(const std::string& label, const Terms& terms) {
  std::string table = fmt::format("| `{}` | Meaning | What to do |\n|---|---|---|\n", label);
  for (const auto& term : terms) table += fmt::format("| `{}` | {} | {} |\n", term.name, term.meaning, term.remedy);
  const std::string page = ReadFile(GPUTALLY_SOURCE_DIR "/docs/health.md").value_or("");
  EXPECT_TRUE(page.find(table) != std::string::npos) << "docs/health.md should have:\n" << table;
}

TEST(Vocabulary, TheManualHasEachTable) {
  ExpectInTheManual("reason", kReasons);
  ExpectInTheManual("status", kDriverStatuses);
  ExpectInTheManual("source", kSources);
}

}  // namespace
}  // namespace gputally

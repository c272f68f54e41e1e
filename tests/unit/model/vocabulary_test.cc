#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/text.h"
#include "model/health/event.h"
#include "model/health/reason.h"
#include "model/health/xid.h"
#include "model/host/source.h"
#include "model/inventory/driver_status.h"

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
  ExpectInTheManual("status", kDriverStatuses);
  ExpectInTheManual("source", kSources);
  ExpectInTheManual("kind", kEventKinds);
  ExpectInTheManual("cause", kXidCauses);
}

TEST(Vocabulary, TheManualHasEachReasonWithALinkToItsAlert) {
  const std::string page = ReadFile(GPUTALLY_SOURCE_DIR "/docs/health.md").value_or("");
  const std::string runbook =
      LowerCase(ReadFile(GPUTALLY_SOURCE_DIR "/docs/alerts.md").value_or(""));
  for (const Term<Reason>& reason : kReasons) {
    const std::string start = fmt::format("| `{}` | {} | [", reason.name, reason.meaning);
    const size_t row = page.find(start);
    ASSERT_NE(row, std::string::npos) << "docs/health.md should have: " << start;
    const size_t anchor = page.find('#', row) + 1;
    const std::string alert = page.substr(anchor, page.find(')', anchor) - anchor);
    EXPECT_NE(runbook.find("\n## " + alert + "\n"), std::string::npos) << reason.name;
  }
}

TEST(Vocabulary, TheRunbookHasEachRemedyWordForWord) {
  std::string runbook = ReadFile(GPUTALLY_SOURCE_DIR "/docs/alerts.md").value_or("");
  std::ranges::replace(runbook, '\n', ' ');
  std::vector<std::string_view> remedies = {kRemedyDriver, kRemedyNeverListed};
  for (const Term<Reason>& reason : kReasons) remedies.push_back(reason.remedy);
  for (const std::string_view remedy : remedies)
    EXPECT_TRUE(runbook.find(remedy) != std::string::npos) << "docs/alerts.md lacks: " << remedy;
}

}  // namespace
}  // namespace gputally

#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "support/process.h"
#include "support/require.h"
#include "support/temp_dir.h"

// Begins a test that needs a real browser.
#define REQUIRE_CHROMIUM()                             \
  REQUIRE_OR_SKIP(::gputally::FindProgram("chromium"), \
                  "chromium is missing; `scripts/setup browser` installs it")

namespace gputally {

// Tags, ends of elements and attributes, an entity, a format field and a direction override.
inline constexpr char kHostileText[] =
    "\"'><img src=x onerror=alert(1)><script>&amp;{}<!--\xE2\x80\xAE";  // NOLINT(misc-misleading-*)
// How a page must show it.
inline constexpr char kHostileTextShown[] =
    R"("'><img src=x onerror=alert(1)><script>&amp;{}<!--\xe2\x80\xae)";

// One tab of a headless Chromium that can reach only 127.0.0.1, driven through its DevTools pipe.
// All calls throw std::runtime_error if the browser fails.
class Browser {
 public:
  struct Screen {
    int width = 1280;
    int height = 900;
    bool dark = false;
  };

  Browser();
  ~Browser();

  // Returns when the page has loaded.
  void Open(const std::string& url);
  // Only the pages' own.
  void DisableScripts();
  void SetScreen(const Screen& screen);

  // A JavaScript expression's value as a string. It runs whatever the page's own policy.
  std::string Evaluate(const std::string& expression);
  // The visible text of each element that matches a CSS selector.
  std::vector<std::string> Texts(const std::string& selector);
  // Waits, without reloading, until the page's visible text matches.
  testing::AssertionResult EventuallyShows(const std::string& selector,
                                           const testing::Matcher<std::string>& matcher);

  // Fails if the page has anything but its own script that could run or fetch something, or is
  // wider than a phone.
  void ExpectInertAndNarrow();

 private:
  // Parameters and result are JSON.
  std::string Call(const std::string& method, const std::string& parameters = "{}");
  std::string NextMessage();

  TempDir directory_;
  UniqueFd commands_;
  UniqueFd replies_;
  Process process_;
  std::string unread_;
  std::string session_;
  int last_id_ = 0;
};

}  // namespace gputally

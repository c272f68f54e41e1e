#include "e2e/browser/driver/browser.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <tuple>

namespace gputally {
namespace {

using Json = nlohmann::json;

// The page was replaced in the middle of a call.
struct Interrupted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Open at both ends, so that opening it does not wait for the browser.
UniqueFd MakePipe(const std::string& path) {
  if (mkfifo(path.c_str(), 0600) != 0) throw std::runtime_error("cannot create " + path);
  return UniqueFd(open(path.c_str(), O_RDWR | O_CLOEXEC));
}

Command Chromium(const TempDir& directory) {
  return {
      .args = {"sh", "-c", R"(exec chromium "$@" 3<commands 4>replies)", "sh", "--headless",
               "--remote-debugging-pipe",
               // Its sandbox refuses root and most containers. It opens only our own page.
               "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
               "--disable-background-networking", "--disable-component-update", "--disable-sync",
               "--disable-extensions", "--disable-breakpad", "--no-proxy-server",
               "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars",
               "--user-data-dir=" + (directory / "profile"), "about:blank"},
      .env = {"HOME=" + directory.path(), "TMPDIR=" + directory.path(),
              "DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:"},
      .directory = directory.path()};
}

}  // namespace

Browser::Browser()
    : commands_(MakePipe(directory_ / "commands")),
      replies_(MakePipe(directory_ / "replies")),
      process_(Chromium(directory_)) {
  const Json tab = Json::parse(Call("Target.createTarget", R"({"url": "about:blank"})"));
  const Json attach = {{"targetId", tab.at("targetId")}, {"flatten", true}};
  session_ = Json::parse(Call("Target.attachToTarget", attach.dump())).at("sessionId");
  SetScreen({});
}

// All its processes must stop writing to the profile before that is removed.
Browser::~Browser() {
  const pid_t group = process_.pid();
  kill(-group, SIGKILL);
  process_.Wait();
  std::ignore = Eventually([&] { return kill(-group, 0) != 0; }, std::chrono::seconds(1));
}

std::string Browser::NextMessage() {
  const auto deadline = std::chrono::steady_clock::now() + 2 * kPatience;
  while (unread_.find('\0') == std::string::npos) {
    if (!process_.Running() || std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("Chromium does not answer:\n" + process_.err());
    }
    pollfd waiting{.fd = replies_.get(), .events = POLLIN};
    if (poll(&waiting, 1, 200) <= 0) continue;
    char buffer[65536];
    const ssize_t count = read(replies_.get(), buffer, sizeof buffer);
    if (count > 0) unread_.append(buffer, count);
  }
  std::string message = unread_.substr(0, unread_.find('\0'));
  unread_.erase(0, message.size() + 1);
  return message;
}

std::string Browser::Call(const std::string& method, const std::string& parameters) {
  Json call = {{"id", ++last_id_}, {"method", method}, {"params", Json::parse(parameters)}};
  if (!session_.empty()) call["sessionId"] = session_;
  const std::string text = call.dump() + '\0';
  if (write(commands_.get(), text.data(), text.size()) != std::ssize(text)) {
    throw std::runtime_error("cannot write to Chromium");
  }
  while (true) {
    const Json reply = Json::parse(NextMessage());
    if (reply.value("id", 0) != last_id_) continue;
    if (reply.contains("error")) throw Interrupted(method + ": " + reply.dump());
    return reply.at("result").dump();
  }
}

void Browser::Open(const std::string& url) {
  const Json result = Json::parse(Call("Page.navigate", Json{{"url", url}}.dump()));
  if (result.contains("errorText") ||
      !Eventually([&] { return Evaluate("location.href") == url; })) {
    throw std::runtime_error("cannot open " + url + ": " + result.dump());
  }
}

void Browser::DisableScripts() {
  Call("Emulation.setScriptExecutionDisabled", R"({"value": true})");
}

void Browser::SetScreen(const Screen& screen) {
  Call("Emulation.setDeviceMetricsOverride",
       fmt::format(R"({{"width": {}, "height": {}, "deviceScaleFactor": 1, "mobile": {}}})",
                   screen.width, screen.height, screen.width < 600));
  Call("Emulation.setEmulatedMedia",
       fmt::format(R"({{"features": [{{"name": "prefers-color-scheme", "value": "{}"}}]}})",
                   screen.dark ? "dark" : "light"));
}

// On a loaded machine the page can meet a 503, so this tries until it finds a whole one.
std::string Browser::Evaluate(const std::string& expression) {
  const std::string loaded =
      "document.readyState == 'complete' && document.getElementById('as-of')";
  const Json call = {{"expression", loaded + " ? String(" + expression + ") : null"}};
  Json reply;
  const auto answered = [&] {
    try {
      reply = Json::parse(Call("Runtime.evaluate", call.dump()));
    } catch (const Interrupted&) {
      return false;
    }
    return reply.contains("exceptionDetails") || reply.at("result").at("type") == "string";
  };
  if (!Eventually(answered) || reply.contains("exceptionDetails")) {
    throw std::runtime_error(expression + " gave " + reply.dump());
  }
  return reply.at("result").at("value");
}

std::vector<std::string> Browser::Texts(const std::string& selector) {
  return Json::parse(
      Evaluate(fmt::format("JSON.stringify([...document.querySelectorAll({})].map(e => "
                           "e.innerText.replace(/\\s+/g, ' ').trim()))",
                           Json(selector).dump())));
}

testing::AssertionResult Browser::EventuallyShows(const std::string& selector,
                                                  const testing::Matcher<std::string>& matcher) {
  if (Eventually([&] { return testing::Value(Texts(selector), testing::Contains(matcher)); })) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "no " << selector << " " << testing::DescribeMatcher<std::string>(matcher) << " in\n"
         << Evaluate("document.body.innerText");
}

void Browser::ExpectInertAndNarrow() {
  EXPECT_EQ(Evaluate(R"js([...document.querySelectorAll('*')].filter(e =>
      e.matches('script:not(head > #script), img, iframe, object, embed, base, [src], [style]') ||
      e.matches('form:not([role=search][action$=jobs])') ||
      e.getAttributeNames().some(name => name.startsWith('on')) ||
      !/^(metrics$|#[a-z]+(-\d+)?$|usage-[a-z-]+(\.csv|#usage)$|job(\/|s\?q=)[\w%.\/-]*$|data:image)/
          .test(e.getAttribute('href') ?? 'metrics')).map(e => e.outerHTML))js"),
            "");
  EXPECT_EQ(Evaluate("performance.getEntriesByType('resource').map(e => e.name)"
                     ".filter(name => name != location.origin + location.pathname)"),
            "");
  EXPECT_EQ(Evaluate("document.body.lastElementChild.tagName"), "FOOTER");
  SetScreen({.width = 340});
  EXPECT_EQ(Evaluate("document.documentElement.scrollWidth"), "340");
  EXPECT_EQ(Evaluate("[...document.querySelectorAll('.card, .tile')]"
                     ".filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)"),
            "");
  SetScreen({});
}

}  // namespace gputally

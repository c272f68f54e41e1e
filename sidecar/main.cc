// gputally-kubelet: writes gputally's job map from the kubelet's pod-resources socket.

#include <fmt/core.h>
#include <sys/stat.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <exception>
#include <string>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "base/version.h"
#include "sidecar/job_map_keeper.h"

namespace gputally {
namespace {

using std::chrono::microseconds;
using std::chrono::system_clock;
using namespace std::chrono_literals;

struct Arguments {
  JobMapKeeper::Options keeper;
  bool once = false;
};

void AddTime(CLI::App& app, const std::string& flag, microseconds& time, const std::string& help) {
  const auto read = [flag, &time](const std::string& text) {
    const auto parsed = ParseDuration(text);
    if (!parsed || *parsed < 100ms || *parsed > 1h) {
      throw UsageError(fmt::format("{} is {}, but must be a time with a unit, from 100ms to 1h",
                                   flag, Printable(text)));
    }
    time = *parsed;
  };
  app.add_option_function<std::string>(flag, read, help)
      ->type_name("TIME")
      ->default_str(FormatDuration(time));
}

void AddFlags(CLI::App& app, Arguments& arguments) {
  JobMapKeeper::Options& keeper = arguments.keeper;
  app.set_version_flag("--version", fmt::format("gputally-kubelet {}", Version()));
  app.add_option("--job-map-dir", keeper.directory,
                 "gputally's owners.job_map_dir. This program makes and removes the folder.")
      ->type_name("PATH")
      ->required();
  app.add_option("--socket", keeper.socket, "The kubelet's pod-resources socket.")
      ->type_name("PATH")
      ->capture_default_str();
  app.add_option("--own-pod", keeper.own_pod,
                 "The pod that this runs in. An answer that lacks it is not believed.")
      ->type_name("NAMESPACE/NAME");
  app.add_option_function<std::string>(
         "--admin-namespaces",
         [&keeper](const std::string& list) {
           keeper.admin_namespaces.clear();
           for (const std::string_view name : Split(list, ", "))
             keeper.admin_namespaces.emplace(name);
         },
         "Namespaces whose DRA claims have admin access, and so hold no GPU.")
      ->type_name("NAME,...")
      ->default_str(Join({keeper.admin_namespaces.begin(), keeper.admin_namespaces.end()}, ","));
  AddTime(app, "--interval", keeper.interval, "How often to ask.");
  AddTime(app, "--timeout", keeper.timeout, "How long to wait for an answer.");
  AddTime(app, "--valid-for", keeper.valid_for, "How long an answer counts if no other follows.");
  app.add_flag("--once", arguments.once, "Ask once, and exit with 1 if that fails.");
}

void RefuseContradictions(const Arguments& arguments) {
  const JobMapKeeper::Options& keeper = arguments.keeper;
  if (keeper.directory.empty()) throw UsageError("--job-map-dir is empty, but must be a path");
  if (!keeper.own_pod.empty() && Split(keeper.own_pod, "/").size() != 2) {
    throw UsageError(
        fmt::format("--own-pod is {}, but must be NAMESPACE/NAME", Printable(keeper.own_pod)));
  }
  if (keeper.valid_for < 2 * keeper.interval) {
    throw UsageError(fmt::format("--valid-for is {}, but must be at least twice --interval ({})",
                                 FormatDuration(keeper.valid_for),
                                 FormatDuration(keeper.interval)));
  }
}

// The job map stays when this ends, so that a restart leaves no gap.
void RefreshUntilStopped(JobMapKeeper& keeper, microseconds interval) {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  const log::InBackground background_log;
  const timespec pause = {.tv_sec = interval / 1s, .tv_nsec = interval % 1s / 1ns};
  do {
    keeper.Refresh(system_clock::now());
  } while (sigtimedwait(&stop, nullptr, &pause) < 0);
}

int Main(int argc, char** argv) {
  CLI::App app("Tells gputally which pod was given each GPU. It needs uid 0 and no capability.",
               "gputally-kubelet");
  Arguments arguments;
  AddFlags(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(Printable(error.what()) + "; see --help");
  }
  RefuseContradictions(arguments);

  log::SetUp(log::Level::kInfo);
  umask(022);  // gputally reads the files as another user.
  JobMapKeeper keeper(arguments.keeper, system_clock::now());
  if (arguments.once) return keeper.Refresh(system_clock::now()) ? 0 : 1;
  RefreshUntilStopped(keeper, arguments.keeper.interval);
  return 0;
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) try {
  return gputally::Main(argc, argv);
} catch (const gputally::UsageError& error) {
  std::fprintf(stderr, "gputally-kubelet: %s\n", error.what());
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gputally-kubelet: %s\n", error.what());
  return 1;
}

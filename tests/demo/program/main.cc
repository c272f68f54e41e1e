// Runs gputally on a simulated node, and Prometheus with the rules, until it is told to stop.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "base/file.h"
#include "base/text.h"
#include "demo/program/simulation.h"
#include "support/process.h"
#include "support/spelling.h"

namespace gputally {
namespace {

Command ExporterCommand(const FakeNode& node, const std::string& socket) {
  Command command{
      .args = {GPUTALLY_BINARY, "serve", "--config.file=/dev/null",
               "--web.listen-address=127.0.0.1:0", "--control.socket=" + socket,
               "--collect.interval=1s", "--owners.settle=10s", "--memory.fraction=0.8",
               "--owners.job-map-dir=" + node.files() / "jobs",
               "--scheduler.pools={big: {gpus: [0, 1]}, encoders: {devices: 3}}"},
      // A copy, because LD_PRELOAD cannot name a path with a space in it.
      .env = {"LD_PRELOAD=" +
                  node.files().Write("users.so", ReadFile(GPUTALLY_DEMO_USERS, kGiB).value_or("")),
              "ASAN_OPTIONS=verify_asan_link_order=0"}};
  for (const auto& [key, value] : node.Settings()) {
    command.args.push_back(AsFlag(key, value));
  }
  return command;
}

Command PrometheusCommand(const TempDir& files, const std::vector<std::string>& targets) {
  const std::string config = fmt::format(
      "global: {{scrape_interval: 2s, evaluation_interval: 2s}}\n"
      "rule_files: ['{0}/alerts.yml', '{0}/recording.yml']\n"
      "scrape_configs: [{{job_name: gputally-simulated, static_configs: [{{targets: "
      "['{1}']}}]}}]\n",
      GPUTALLY_RULES_DIR, Join(targets, "', '"));
  const std::string unpacked = GPUTALLY_DEPS_DIR "/prometheus/usr/bin/prometheus";
  const bool is_unpacked = access(unpacked.c_str(), X_OK) == 0;
  Command command{.args = {is_unpacked ? unpacked : "prometheus",
                           "--config.file=" + files.Write("prometheus.yml", config),
                           "--storage.tsdb.path=" + files / "prometheus",
                           "--web.listen-address=127.0.0.1:0"}};
  if (is_unpacked) {
    command.args.emplace_back("--web.local-assets=" GPUTALLY_DEPS_DIR
                              "/prometheus-web/usr/share/prometheus/web");
  }
  return command;
}

void RequireRunning(Process& server, std::string_view name) {
  if (!server.Running()) throw std::runtime_error(fmt::format("{} ended:\n{}", name, server.err()));
}

// The loopback address that a server logs right after `marker`.
std::string AwaitAddress(Process& server, std::string_view name, std::string_view marker) {
  std::string address;
  const bool logged = Eventually([&] {
    RequireRunning(server, name);
    const std::string log = server.err();
    const size_t at = log.find(marker);
    if (at == std::string::npos) return false;
    const size_t start = at + marker.size();
    address = log.substr(start, log.find_first_not_of("0123456789.:", start) - start);
    return true;
  });
  if (!logged) throw std::runtime_error(fmt::format("{} did not start:\n{}", name, server.err()));
  return address;
}

void WritePast(FakeNode& node) {
  Command command{.args = {GPUTALLY_DEMO_PAST, node.state_directory()}};
  for (const FakeGpu& gpu : node.gpus()) command.args.push_back(gpu.uuid());
  const Outcome outcome = RunCommand(command);
  if (outcome.status != 0) throw std::runtime_error("cannot simulate the past: " + outcome.err);
}

Command Client(const std::string& socket, std::vector<std::string> args) {
  args.insert(args.begin() + 1, {"--config.file=/dev/null", "--control.socket=" + socket});
  args.insert(args.begin(), GPUTALLY_BINARY);
  return {.args = std::move(args)};
}

// As a service would that spreads its requests over three encoders.
void UseEncoder(const std::string& socket, int request) {
  const std::string device(Trim(RunCommand(Client(socket, {"next", "--pool=encoders"})).out));
  RunCommand(Client(socket, {"mark-busy", "--pool=encoders", device,
                             fmt::format("{}ms", 300 + request % 7 * 150)}));
}

// A further node of the cluster, whose two GPUs belong to a job that has both such nodes.
struct SmallNode {
  SmallNode(unsigned machine, double busy) : node({.gpus = 2, .machine = machine}) {
    for (FakeGpu& gpu : node.gpus()) {
      gpu.SetBusy(busy);
      gpu.SetPower(400 * busy);
      node.AddProcess({.pid = 100 + gpu.index(),
                       .cgroup = "0::/system.slice/slurmstepd.scope/job_90000/step_0"});
      gpu.AddProcess({.pid = 100 + gpu.index(), .busy = busy});
      node.files().Write(fmt::format("jobs/{}", gpu.index()),
                         "90000 user=demo-1 account=physics\n");
    }
    NameAsSimulated(node);
    exporter.emplace(ExporterCommand(node, node.files() / "gputally.sock"));
  }

  FakeNode node;
  std::optional<Process> exporter;
};

void RunDemo() {
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) sigaddset(&stop_signals, signal);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  FakeNode node({.gpus = Simulation::kGpus});
  Simulation simulation(node);
  const std::string socket = node.files() / "gputally.sock";
  WritePast(node);
  Process exporter(ExporterCommand(node, socket));
  const std::string exporter_address = AwaitAddress(exporter, "gputally", "listening on http://");
  std::array<SmallNode, 2> others{{{1, 0.5}, {2, 0.95}}};
  std::vector<std::string> nodes = {exporter_address};
  for (SmallNode& other : others)
    nodes.push_back(AwaitAddress(*other.exporter, "gputally", "listening on http://"));
  Process prometheus(PrometheusCommand(node.files(), nodes));
  const std::string prometheus_address =
      AwaitAddress(prometheus, "Prometheus", "msg=\"Listening on\" address=");
  const Process waiting(
      Client(socket, {"run", "--pool=big", "--gpus=2", "--exclusive", "--wait", "--", "true"}));

  fmt::print(
      "gputally is serving {} simulated GPUs, with a week of simulated history.\n\n"
      "  gputally    http://{}/\n"
      "  Prometheus  http://{}/\n\n"
      "In {} s GPU {} fails, and GputallyHardwareXid fires on Prometheus's Alerts page.\n"
      "demo-5 holds GPU {} and never uses it, the job on GPU {} has stalled, and one of yours "
      "waits.\n"
      "In another terminal, try:\n\n"
      "  export GPUTALLY_CONTROL_SOCKET={} GPUTALLY_PATH_PROCFS={}\n"
      "  {} status\n"
      "  {} report --by account\n\n"
      "Two more nodes share job 90000. As on a login node, try:\n\n"
      "  export GPUTALLY_CLUSTER_PROMETHEUS=http://{}\n"
      "  {} status --cluster\n"
      "  {} job 90000 --cluster\n"
      "  {} report --cluster --month this --by account,model\n\n"
      "Ctrl-C stops the servers and removes their files.\n",
      Simulation::kGpus, exporter_address, prometheus_address, Simulation::kFaultStep,
      Simulation::kFaultyGpu, Simulation::kIdleGpu, Simulation::kStalledGpu, socket,
      node.files() / "proc", GPUTALLY_BINARY, GPUTALLY_BINARY, prometheus_address, GPUTALLY_BINARY,
      GPUTALLY_BINARY, GPUTALLY_BINARY);
  std::fflush(stdout);

  const timespec step{.tv_sec = Simulation::kStep.count()};
  for (int request = 0; sigtimedwait(&stop_signals, nullptr, &step) < 0; ++request) {
    RequireRunning(exporter, "gputally");
    RequireRunning(prometheus, "Prometheus");
    simulation.Step();
    UseEncoder(socket, request);
  }
  exporter.Signal(SIGTERM);
  exporter.Wait();
}

}  // namespace
}  // namespace gputally

int main() {
  try {
    gputally::RunDemo();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "demo: %s\n", error.what());
    return 1;
  }
}

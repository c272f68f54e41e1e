#!/usr/bin/env python3
"""Measures gputally at scale on the fake driver. Needs `scripts/setup bench` and a test build."""

import argparse
import concurrent.futures
import contextlib
import dataclasses
import json
import os
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

import measure

BUILD = measure.ROOT / "build"


@dataclasses.dataclass
class Exporter:
    pid: int
    port: int
    socket: str
    node: subprocess.Popen[str]

    def run_short_jobs(self, count: int) -> None:
        assert self.node.stdin and self.node.stdout
        print(count, file=self.node.stdin, flush=True)
        self.node.stdout.readline()

    def series(self, prefix: str = "") -> int:
        lines = measure.series_of(measure.fetch(self.port)[1])
        return sum(line.startswith(prefix) for line in lines)


@contextlib.contextmanager
def exporter(gpus: int, owners: int, *more_flags: str) -> Iterator[Exporter]:
    command = [str(BUILD / "tests/bench_node"), str(gpus), str(owners)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:
        assert node.stdout
        flags = node.stdout.readline().split()
        port = measure.free_port()
        listen = [f"--web.listen-address=127.0.0.1:{port}", "--log.level=error"]
        with measure.running([str(BUILD / "bin/gputally"), *listen, *flags, *more_flags]) as daemon:
            measure.wait_until_serving(port, "/-/ready")
            yield Exporter(daemon.pid, port, flags[-1].partition("=")[2], node)


def wrk(port: int) -> float:
    command = ["wrk", "-t1", "-c8", "-d10s", "-HAccept-Encoding: gzip"]
    output = subprocess.check_output([*command, f"http://127.0.0.1:{port}/metrics"], text=True)
    rate = re.search(r"Requests/sec: *([\d.]+)", output)
    if not rate or "Socket errors" in output or "Non-2xx" in output:
        raise SystemExit(f"wrk saw errors:\n{output}")
    return float(rate[1])


def throughput() -> None:
    with exporter(8, 100) as ours:
        rate, series = wrk(ours.port), ours.series()
    port = measure.free_port()
    with measure.running(measure.node_exporter(measure.NODE_EXPORTER, port)):
        measure.wait_until_serving(port, "/metrics")
        peer = wrk(port)
    print(f"{rate:.0f} scrapes/s of {series} series; node_exporter {peer:.0f}: {rate / peer:.1f} x")


def size() -> None:
    costs = []
    for gpus, owners in ((8, 100), (80, 1000)):
        with exporter(gpus, owners) as ours:
            time.sleep(10)
            cpu = measure.cpu_while_scraped(ours.pid, ours.port, 30)
            pss = measure.pss_bytes(ours.pid) / measure.MIB
            series = ours.series()
            print(f"{gpus} GPUs, {owners} owners: {cpu:.1f} ms/s, {pss:.1f} MiB, {series} series")
            costs.append((cpu, pss))
    print(f"CPU {costs[1][0] / costs[0][0]:.1f} x, memory {costs[1][1] / costs[0][1]:.1f} x")


def churn() -> None:
    quick = ["--collect.interval=100ms", "--owners.settle=0", "--owners.retain=1s"]
    with exporter(8, 0, *quick) as ours:
        for jobs in range(10_000, 100_001, 10_000):
            ours.run_short_jobs(10_000)
            pss = measure.pss_bytes(ours.pid) / measure.MIB
            owners = ours.series("gputally_owner_held_seconds_total")
            print(f"{jobs} jobs: {pss:.1f} MiB, {owners} owners on the page", flush=True)


def disk() -> None:
    """The store is in the build tree, since /tmp may be in memory."""

    def measure_node(owners: int) -> str:
        with (
            tempfile.TemporaryDirectory(dir=BUILD) as state,
            exporter(8, owners, f"--state.directory={state}") as ours,
        ):
            time.sleep(60)
            return f"{owners} owners: {measure.megabytes_a_day(ours.pid, 900):.1f} MB a day"

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        print(*pool.map(measure_node, (0, 8, 100)), sep="\n")


def pairs_a_second(path: str, seconds: float) -> float:
    """Waits for each reply before it sends the next request."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        pairs, start = 0, time.monotonic()
        while time.monotonic() - start < seconds:
            connection.send(b"next\n")
            connection.send(b"mark-busy " + connection.recv(256)[3:-1] + b" 1ms\n")
            if connection.recv(256) != b"ok\n":
                raise SystemExit("mark-busy was refused")
            pairs += 1
        return pairs / (time.monotonic() - start)


def scheduler() -> None:
    def median_scrape(port: int) -> float:
        latencies = []
        for _ in range(200):
            time.sleep(0.02)
            latencies.append(measure.fetch(port)[0])
        return 1000 * statistics.median(latencies)

    with exporter(8, 100) as ours, concurrent.futures.ProcessPoolExecutor(1) as pool:
        quiet = median_scrape(ours.port)
        rate = pool.submit(pairs_a_second, ours.socket, 8)
        busy = median_scrape(ours.port)
        print(
            f"{rate.result():.0f} pairs/s; median scrape {quiet:.2f} ms alone, {busy:.2f} ms beside"
        )


def apply_for_lease(path: str, uid: int, request: bytes) -> int:
    """Starts a process that asks as that user and stays, and returns its pid once answered."""
    answered, tell = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.setuid(uid)
            client = socket.socket(socket.AF_UNIX)
            client.connect(path)
            client.sendall(request)
            os.write(tell, client.recv(100))
            if b"wait" not in request:
                client.close()
            signal.pause()
        finally:
            os._exit(0)
    os.close(tell)
    reply = os.read(answered, 100)
    os.close(answered)
    assert reply.startswith((b"ok", b"waiting")), reply
    return pid


def leases() -> None:
    """Needs root, since one user may have only 256."""
    with exporter(8, 0) as ours, contextlib.ExitStack() as jobs:
        for count in range(1200):
            request = b"lease\n" if count < 1000 else b"lease exclusive wait\n"
            pid = apply_for_lease(ours.socket, 61000 + count % 8, request)
            jobs.callback(os.kill, pid, signal.SIGKILL)
        cpu = measure.cpu_while_scraped(ours.pid, ours.port, 30)
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(ours.socket)
            longest = 0.0
            for _ in range(2000):
                time.sleep(0.005)
                start = time.monotonic()
                client.sendall(b"next\n")
                client.recv(100)
                longest = max(longest, time.monotonic() - start)
        print(f"{cpu:.1f} ms/s at rest; the slowest of 2,000 requests took {1000 * longest:.0f} ms")


def fleet() -> None:
    """One exporter stands for all 200 nodes, under 200 instance names."""
    nodes, gpus = 200, 8
    with exporter(gpus, gpus) as ours, tempfile.TemporaryDirectory() as work:
        targets = [
            {"targets": [f"127.0.0.1:{ours.port}"], "labels": {"instance": f"node{n}"}}
            for n in range(nodes)
        ]
        port = measure.free_port()
        config = {
            "global": {"scrape_interval": "15s", "evaluation_interval": "15s"},
            "rule_files": [
                str(measure.ROOT / f"packaging/prometheus/{n}.yml") for n in ("alerts", "recording")
            ],
            "scrape_configs": [{"job_name": "gputally", "static_configs": targets}],
        }
        Path(work, "prometheus.yml").write_text(json.dumps(config))
        command = [
            str(BUILD / "deps/prometheus/usr/bin/prometheus"),
            f"--config.file={work}/prometheus.yml",
            f"--storage.tsdb.path={work}/data",
            f"--web.listen-address=127.0.0.1:{port}",
            "--log.level=error",
        ]

        def query(expression: str) -> float:
            page = measure.fetch(port, "/api/v1/query?query=" + urllib.parse.quote(expression))[1]
            return float(json.loads(page)["data"]["result"][0]["value"][1])

        def own(name: str) -> float:
            lines = measure.series_of(measure.fetch(port)[1])
            return sum(float(line.split()[-1]) for line in lines if re.match(name + "[ {]", line))

        with measure.running(command) as server:
            time.sleep(60)
            cpu = measure.cpu_while_scraped(server.pid, port, 90)
            series = own("prometheus_tsdb_head_series")
            print(f"{query('sum(min_over_time(up[10m]))'):.0f} of {nodes} targets always up")
            print(f"{series:.0f} series, {series / nodes / gpus:.0f} a GPU")
            print(f"all rules take {own('prometheus_rule_group_last_duration_seconds'):.2f} s")
            print(f"{own('prometheus_rule_evaluation_failures_total'):.0f} rules failed")
            print(
                f"Prometheus: {cpu:.0f} ms/s, {measure.pss_bytes(server.pid) / measure.MIB:.0f} MiB"
            )


def main() -> None:
    scenarios = {
        each.__name__: each for each in (throughput, size, churn, disk, scheduler, leases, fleet)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(scenarios)}")
    names = parser.parse_args().names or list(scenarios)
    if unknown := set(names) - set(scenarios):
        parser.error(f"no scenario is named {', '.join(unknown)}")
    for name in names:
        print(f"== {name}", flush=True)
        scenarios[name]()


if __name__ == "__main__":
    main()

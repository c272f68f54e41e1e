#!/usr/bin/env python3
"""Starts exporters one after another under the same load, and prints what each costs.

    compare.py --load 'python3 job.py' 'gputally=gputally --web.listen-address=127.0.0.1:{port}'

With a load, nvidia-smi, run once a scrape, and node_exporter with only meminfo are measured too.
With --together the exporters run at the same time, and nothing else is measured: the way to compare
two builds, since the machine's changing speed then strikes both alike.
"""

import argparse
import contextlib
import os
import re
import resource
import shlex
import shutil
import statistics
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import measure

SETTLE_SECONDS = 6
# What gputally publishes, as far as nvidia-smi can give it.
SMI_FIELDS = (
    "uuid,name,serial,vbios_version,pci.bus_id,driver_version,utilization.gpu,utilization.memory,"
    "utilization.encoder,utilization.decoder,memory.total,memory.used,memory.free,memory.reserved,"
    "temperature.gpu,temperature.memory,power.draw,enforced.power.limit,fan.speed,pstate,"
    "clocks.gr,clocks.sm,clocks.mem,clocks.video,clocks.max.sm,clocks.max.memory,"
    "clocks_throttle_reasons.active,compute_mode,persistence_mode,ecc.mode.current,"
    "mig.mode.current,pcie.link.gen.current,pcie.link.gen.max,pcie.link.width.current,"
    "pcie.link.width.max,ecc.errors.corrected.volatile.total,ecc.errors.corrected.aggregate.total,"
    "ecc.errors.uncorrected.volatile.total,ecc.errors.uncorrected.aggregate.total,"
    "retired_pages.sbe,retired_pages.dbe,retired_pages.pending"
)


def families(page: str) -> set[str]:
    return {re.split(r"[{ ]", line)[0] for line in measure.series_of(page)}


def time_to_complete(server: subprocess.Popen[bytes], port: int, start: float) -> float:
    """Until the first scrape with every metric name that the page has once it has settled."""
    seen: list[tuple[float, set[str]]] = []
    while not seen or time.monotonic() < seen[0][0] + SETTLE_SECONDS:
        try:
            page = measure.fetch(port)[1]
            seen.append((time.monotonic(), families(page)))
        except ConnectionError:
            if server.poll() is not None or time.monotonic() > start + 60:
                raise
        time.sleep(0.01)
    return next(when for when, names in seen if names >= seen[-1][1]) - start


def latency_cells(latencies: Sequence[float]) -> list[str]:
    return [
        f"{1000 * value:.3f}"
        for value in (statistics.median(latencies), measure.percentile(latencies, 0.99))
    ]


@dataclass
class Exporter:
    name: str
    pid: int
    port: int
    complete_after: float
    latencies: list[float] = field(default_factory=list)


def measure_together(exporters: Sequence[str], seconds: float) -> None:
    """Each is given as NAME=COMMAND."""
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(exporters)) as pool:
        started = []
        for given in exporters:
            name, _, command = given.partition("=")
            port, start = measure.free_port(), time.monotonic()
            words = shlex.split(command.replace("{port}", str(port)))
            process = stack.enter_context(measure.running(words))
            started.append(
                Exporter(name, process.pid, port, time_to_complete(process, port, start))
            )
        cpus = list(pool.map(lambda e: measure.cpu_while_scraped(e.pid, e.port, seconds), started))
        for each in started * 200:
            # With a pause, each scrape finds the server asleep, as Prometheus's does.
            time.sleep(0.01)
            each.latencies.append(measure.fetch(each.port)[0])
        for each, cpu in zip(started, cpus, strict=True):
            measure.print_row(
                each.name,
                *latency_cells(each.latencies),
                f"{cpu:.2f}",
                f"{measure.pss_bytes(each.pid) / measure.MIB:.1f}",
                f"{each.complete_after:.2f}",
                len(measure.series_of(measure.fetch(each.port)[1])),
            )


def measure_smi(program: str) -> None:
    def children_cpu() -> float:
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))

    command = [program, f"--query-gpu={SMI_FIELDS}", "--format=csv,noheader,nounits"]
    latencies = []
    before = children_cpu()
    for _ in range(100):
        start = time.perf_counter()
        output = subprocess.run(command, capture_output=True, check=True, text=True).stdout
        latencies.append(time.perf_counter() - start)
    cpu = 1000 * (children_cpu() - before) / len(latencies) / measure.SCRAPE_PERIOD
    values = sum(len(line.split(",")) for line in output.splitlines())
    measure.print_row(
        "nvidia-smi", *latency_cells(latencies), f"{cpu:.2f}", "-", f"{latencies[0]:.2f}", values
    )


def measure_peers(node_exporter: str, seconds: float) -> None:
    if smi := shutil.which("nvidia-smi"):
        measure_smi(smi)
    else:
        print("nvidia-smi skipped: it is not on the PATH")
    if os.access(node_exporter, os.X_OK):
        command = shlex.join(measure.node_exporter(node_exporter, "{port}"))
        measure_together([f"node_exporter={command}"], seconds)
    else:
        print(f"node_exporter skipped: no {node_exporter}; run scripts/setup bench")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("exporters", nargs="*", metavar="NAME=COMMAND", help="{port} is filled in")
    parser.add_argument("--load", help="a command that keeps the GPU busy until it is ended")
    parser.add_argument("--seconds", type=float, default=60, help="over which CPU is measured")
    parser.add_argument("--together", action="store_true", help="not one after another")
    parser.add_argument("--node-exporter", default=measure.NODE_EXPORTER, metavar="PROGRAM")
    args = parser.parse_args()
    for given in args.exporters:
        if "=" not in given or "{port}" not in given:
            parser.error(f"{given!r} is not NAME=COMMAND with {{port}} in the command")

    with contextlib.ExitStack() as stack:
        load = stack.enter_context(measure.running(shlex.split(args.load))) if args.load else None
        if load:
            time.sleep(SETTLE_SECONDS)
        measure.print_row(
            "Exporter", "Median ms", "p99 ms", "CPU ms/s", "PSS MiB", "Complete after s", "Series"
        )
        measure.print_row(*["---"] * 7)
        for group in [args.exporters] if args.together else [[each] for each in args.exporters]:
            measure_together(group, args.seconds)
        if load and not args.together:
            measure_peers(args.node_exporter, min(args.seconds, 30))
        if load and load.poll() is not None:
            raise SystemExit("the load ended early, so these figures were not taken under load")


if __name__ == "__main__":
    main()

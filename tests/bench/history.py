#!/usr/bin/env python3
"""Measures reports and receipts on a store that holds a year. Needs a test build."""

import argparse
import concurrent.futures
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import measure
import scale


def seconds_for(socket: str, *arguments: str) -> float:
    command = [str(scale.BUILD / "bin/gputally"), *arguments, f"--control.socket={socket}"]
    start = time.monotonic()
    output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    elapsed = time.monotonic() - start
    assert json.loads(output), f"{arguments} gave nothing"
    return elapsed


def assert_whole_year(directory: str) -> None:
    command = [str(scale.BUILD / "bin/gputally"), "report", "--format=json", "--since=366d"]
    command += [f"--state.directory={directory}", f"--control.socket={directory}/none"]
    rows = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    days = sum(row["held_seconds"] for row in rows) / 8 / 86400
    assert round(days) == 365, f"the store holds {days:.1f} days"


def scrapes(port: int) -> str:
    latencies = []
    for _ in range(200):
        time.sleep(0.01)
        latencies.append(1000 * measure.fetch(port)[0])
    return f"median {statistics.median(latencies):.2f} ms, slowest {max(latencies):.1f} ms"


def measure_store(jobs: int) -> None:
    with tempfile.TemporaryDirectory(dir=scale.BUILD) as directory:
        subprocess.check_call([scale.BUILD / "tests/bench_history", directory, str(jobs)])
        size = sum(file.stat().st_size for file in Path(directory).iterdir())
        print(f"== {jobs} jobs: {size / 1e6:.0f} MB", flush=True)
        assert_whole_year(directory)
        with scale.exporter(8, 8, f"--state.directory={directory}") as ours:
            print(f"scrapes alone: {scrapes(ours.port)}")
            print(f"PSS before: {measure.pss_bytes(ours.pid) / measure.MIB:.1f} MiB")
            report = ("report", "--format=json")
            for arguments in (
                (*report, "--since=30d"),
                (*report, "--since=30d", "--by=account,day"),
                (*report, "--since=365d"),
                ("job", "--json", str(jobs // 2)),
            ):
                times = [seconds_for(ours.socket, *arguments) for _ in range(5)]
                print(f"{' '.join(arguments)}: slowest of five {1000 * max(times):.0f} ms")
            with concurrent.futures.ProcessPoolExecutor(1) as pool:
                year = pool.submit(seconds_for, ours.socket, *report, "--since=365d")
                print(f"scrapes beside a year's report: {scrapes(ours.port)}")
                year.result()
            print(f"PSS after: {measure.pss_bytes(ours.pid) / measure.MIB:.1f} MiB")
            print(f"written: {measure.megabytes_a_day(ours.pid, 610):.0f} MB a day")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", type=int, default=[10_000, 1_000_000], metavar="JOBS")
    for jobs in parser.parse_args().jobs:
        measure_store(jobs)


if __name__ == "__main__":
    main()

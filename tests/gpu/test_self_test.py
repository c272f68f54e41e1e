"""`gputally test` on the real GPU. Faults are planted only in the test's own data and code.

SELF_TEST_RUNS and SELF_TEST_FOR shorten the first two tests.
"""

# mypy: allow-untyped-decorators

import json
import os
import statistics
import subprocess
import time
from typing import Any

import pytest
from harness.daemon import Daemon
from harness.results import Results

RUNS = int(os.environ.get("SELF_TEST_RUNS", "100"))
LONG = os.environ.get("SELF_TEST_FOR", "60s")


def run_test(daemon: Daemon, *arguments: str) -> dict[str, Any]:
    command = daemon.command("test", "--config.file=/dev/null", "--json", "--gpu", daemon.uuid)
    start = time.monotonic()
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=600)
    assert done.stdout, done.stderr
    gpu: dict[str, Any] = json.loads(done.stdout)["gpus"][0]
    return gpu | {"wall_seconds": time.monotonic() - start, "status": done.returncode}


def test_the_quick_test_raises_no_false_alarm(daemon: Daemon, results: Results) -> None:
    runs = [run_test(daemon) for _ in range(RUNS)]
    alarms = [run["findings"] for run in runs if run["status"] != 0]
    seconds = [run["wall_seconds"] for run in runs]
    reads = min(run["measures"]["memory_read"] / run["peaks"]["memory_read"] for run in runs)
    covered = min(run["covered_bytes"] / run["memory_total_bytes"] for run in runs)
    results.note(
        f"test: {len(alarms)} alarms in {RUNS} runs; median {statistics.median(seconds):.2f} s, "
        f"slowest {max(seconds):.2f} s; at least {covered:.1%} of memory, read at {reads:.1%} of "
        f"its peak; slowest SM at {min(run['slowest_sm_ratio'] for run in runs):.2%}"
    )
    assert alarms == []
    assert covered >= 0.95
    page = daemon.wait_until("the result", lambda page: bool(page.get("gpu_test_clock_hertz")))
    assert not page.get("owner_busy_seconds_total", user="root")


def test_a_long_test_passes_at_full_power(daemon: Daemon, results: Results) -> None:
    run = run_test(daemon, "--for", LONG)
    results.note(
        f"test --for {LONG}: {run['result']}; mean {run['mean_power_watts']:.0f} of "
        f"{run['measures']['power_limit']:.0f} W; {run['max_temperature_celsius']:.0f} C"
    )
    assert run["findings"] == []


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("memory", "memory has 1 wrong word, with bits 0x10"),
        ("sm", "SM 1 gives wrong FP32 answers"),
        ("slow-sm", "SM 1 does FP32 work at"),
        ("copy", "a copy to the GPU has 1 wrong word"),
    ],
)
def test_a_planted_fault_is_named(
    daemon: Daemon, results: Results, fault: str, finding: str
) -> None:
    run = run_test(daemon, "--plant", fault)
    results.note(f"test --plant {fault}: {run['result']}: {run['findings']}")
    assert run["result"] == "failed"
    assert any(finding in each for each in run["findings"])

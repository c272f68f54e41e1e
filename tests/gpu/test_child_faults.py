"""A stopped or killed driver child loses no scrape and counts nothing twice."""

# mypy: allow-untyped-decorators

import contextlib
import itertools
import os
import signal
import time
from collections.abc import Callable

import pytest
from harness.daemon import BUSY, LAG_SECONDS, OBSERVED, Daemon
from harness.jobs import Jobs
from harness.page import Page
from harness.results import Results
from harness.verdicts import VerdictPoll
from harness.waiting import recording, wait_for


def kill(daemon: Daemon, child: int) -> None:
    os.kill(child, signal.SIGKILL)
    wait_for("a new child", lambda: set(daemon.driver_children()) - {child})


def stop(daemon: Daemon, child: int) -> None:
    """Wakes the child after the daemon gave it up, when its samples could be counted again."""
    os.kill(child, signal.SIGSTOP)
    try:
        daemon.wait_until(
            "the daemon to notice",
            lambda page: page.get("gpu_up") == 0 or daemon.driver_children() != [child],
        )
    finally:
        if child in daemon.driver_children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGCONT)


def fallen_counters(pages: list[Page]) -> set[str]:
    return {
        series.name
        for earlier, later in itertools.pairwise(pages)
        for series, value in earlier.values.items()
        if series.name.endswith("_total") and later.values.get(series, -1) < value
    }


@pytest.mark.parametrize("fault", [stop, kill])
def test_a_fault_under_load(
    daemon: Daemon,
    verdicts: VerdictPoll,
    jobs: Jobs,
    results: Results,
    fault: Callable[[Daemon, int], None],
) -> None:
    load = jobs.load("spin", 20, 40, 8)
    before = daemon.caught_up()
    (child,) = daemon.driver_children()
    with verdicts.interruption(), recording(daemon.scrape) as pages:
        start = time.monotonic()
        load.start()
        daemon.wait_until("busy time", lambda page: page.growth(before, BUSY) >= 1)
        fault(daemon, child)
        true = load.finish()
        after = daemon.caught_up()
        elapsed = time.monotonic() - start

    busy, observed = after.growth(before, BUSY), after.growth(before, OBSERVED)
    results.note(
        f"{fault.__name__} the child: {len(pages)} scrapes, none lost; true {true['busy']:.2f} s, "
        f"counted {busy:.2f} s; observed {observed:.2f} of {elapsed:.2f} s"
    )
    assert after.value("gpu_up") == 1
    assert observed <= elapsed + LAG_SECONDS
    assert busy <= true["busy"] + 0.015 * true["elapsed"]
    # Busy time may be missing only where observed time is missing too.
    unobserved = max(0, elapsed - observed) + LAG_SECONDS
    assert busy >= true["busy"] * (1 - unobserved / true["elapsed"])
    assert fallen_counters(pages) == set(), "these counters fell or vanished"

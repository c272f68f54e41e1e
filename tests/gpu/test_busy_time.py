"""Busy time against CUDA events."""

# mypy: allow-untyped-decorators

import pytest
from harness.daemon import BUSY, Daemon
from harness.jobs import Jobs
from harness.results import Results


@pytest.mark.parametrize(("on_ms", "period_ms"), [(10, 40), (100, 1000), (1000, 3000)])
def test_busy_seconds_follow_a_periodic_kernel(
    daemon: Daemon, jobs: Jobs, results: Results, on_ms: int, period_ms: int
) -> None:
    load = jobs.load("spin", on_ms, period_ms, 12)
    before = daemon.caught_up()
    true = load.run()
    counted = daemon.caught_up().growth(before, BUSY)

    error = (counted - true["busy"]) / true["elapsed"]
    results.note(
        f"busy {on_ms} of every {period_ms} ms for {true['elapsed']:.1f} s: "
        f"true {true['busy']:.3f} s, counted {counted:.3f} s, error {error:+.2%} of elapsed"
    )
    assert abs(error) <= 0.015


def test_brief_processes_on_an_idle_gpu_are_counted_at_the_default_pace(
    unstarted_daemon: Daemon, jobs: Jobs, results: Results
) -> None:
    """Each may be gone before it is listed."""
    daemon = unstarted_daemon
    daemon.start(settings=())
    before = daemon.advanced(4)
    for _ in range(3):
        true = jobs.brief(100)
        after = daemon.advanced(9)
        counted = after.growth(before, BUSY)
        results.note(
            f"a process of {true['elapsed']:.2f} s on an idle GPU: "
            f"true {true['busy']:.3f} s, counted {counted:.3f} s"
        )
        assert counted == pytest.approx(true["busy"], abs=0.03)
        before = after

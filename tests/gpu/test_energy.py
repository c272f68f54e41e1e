"""A job's energy against the board's counter, which gputally reads only now and then."""

# mypy: allow-untyped-decorators

from concurrent.futures import ThreadPoolExecutor

from harness.daemon import Daemon
from harness.jobs import Jobs
from harness.nvml import Board
from harness.processes import JOB_UIDS, user_label
from harness.results import Results

OWNER_ENERGY = "owner_energy_joules_total"


def test_each_jobs_energy_is_within_a_percent_at_the_default_pace(
    unstarted_daemon: Daemon, jobs: Jobs, results: Results
) -> None:
    """The second job outlasts the minute after which the counter is read again."""
    daemon = unstarted_daemon
    daemon.start(settings=["--owners.settle=0s"])
    board = Board(daemon.uuid)
    errors = []
    for uid, (on_ms, period_ms, seconds) in zip(
        JOB_UIDS, [(300, 500, 30), (1300, 2100, 60)], strict=True
    ):
        before = daemon.scrape()
        with ThreadPoolExecutor() as pool:
            watch = pool.submit(board.joules_of_next_process)
            jobs.matmul(on_ms, period_ms, seconds, uid=uid)
        true = watch.result()
        daemon.wait_until("the job to leave", lambda page: page.get("gpu_processes") == 0)
        charged = daemon.advanced(1).growth(before, OWNER_ENERGY, user=user_label(uid))
        errors.append(charged / true - 1)
        results.note(
            f"energy of {on_ms} of every {period_ms} ms for {seconds} s: "
            f"counter {true:.0f} J, charged {charged:.0f} J ({errors[-1]:+.2%})"
        )
    assert max(map(abs, errors)) <= 0.01

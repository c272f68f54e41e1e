"""Who is charged for the GPU."""

# mypy: allow-untyped-decorators

import json

import pytest
from harness.daemon import BUSY, OBSERVED, Daemon
from harness.jobs import Jobs
from harness.processes import IS_ROOT, JOB_UIDS, Launcher, user_label
from harness.results import Results

OWNER_BUSY = "owner_busy_seconds_total"
USERS = [user_label(uid) for uid in JOB_UIDS]
needs_two_users = pytest.mark.skipif(not IS_ROOT, reason="only root can act as two users")


@needs_two_users
def test_pytorch_jobs_in_turn_are_each_charged_their_time(
    daemon: Daemon, jobs: Jobs, results: Results
) -> None:
    true = [
        jobs.matmul(on_ms, period_ms, 8, uid=uid, leased_from=daemon)["busy"]
        for uid, (on_ms, period_ms) in zip(JOB_UIDS, [(300, 500), (800, 1000)], strict=True)
    ]
    page = daemon.caught_up()

    errors = []
    for user, busy in zip(USERS, true, strict=True):
        charged = page.value(OWNER_BUSY, user=user)
        errors.append(charged / busy - 1)
        results.note(
            f"PyTorch job of user {user}: true {busy:.3f} s, charged {charged:.3f} s "
            f"({errors[-1]:+.1%})"
        )
    results.note(f"charged to no user: {page.get(OWNER_BUSY, user='unknown') or 0:.3f} s")
    assert max(map(abs, errors)) <= 0.05
    assert page.value(OWNER_BUSY) == pytest.approx(page.value(BUSY), abs=0.01)


def test_a_pytorch_jobs_receipt_has_its_busy_time_and_peak_memory(
    daemon: Daemon, jobs: Jobs, launcher: Launcher, results: Results
) -> None:
    true = jobs.matmul(600, 1000, 12)
    (gpu,) = json.loads(launcher.output(JOB_UIDS[0], [*daemon.job_command, "--json"]))["gpus"]

    busy, memory = gpu["busy_seconds"], gpu["peak_memory_bytes"]
    results.note(
        f"receipt: busy {busy:.3f} s of a true {true['busy']:.3f} s "
        f"({busy / true['busy'] - 1:+.1%}), "
        f"peak {memory / 2**20:.0f} MiB of a true {true['memory'] / 2**20:.0f} MiB "
        f"({memory / true['memory'] - 1:+.1%})"
    )
    results.note(launcher.output(JOB_UIDS[0], daemon.job_command))
    assert busy == pytest.approx(true["busy"], rel=0.02)
    assert memory == pytest.approx(true["memory"], rel=0.05)


def test_a_job_that_only_holds_memory_is_held_and_idle(
    daemon: Daemon, jobs: Jobs, results: Results
) -> None:
    user = USERS[0]
    jobs.load("hold", 1024, leased_from=daemon)
    before = daemon.caught_up()
    after = daemon.advanced(3)

    observed = after.growth(before, OBSERVED)
    held = after.growth(before, "owner_held_seconds_total", user=user)
    busy = after.growth(before, OWNER_BUSY, user=user)
    memory = after.value("owner_memory_bytes", user=user)
    results.note(
        f"holding 1024 MiB for {observed:.2f} s: held {held:.2f} s, busy {busy:.3f} s, "
        f"memory {memory / 2**20:.0f} MiB with the context"
    )
    assert held == pytest.approx(observed, abs=0.75)
    assert busy < 0.01 * observed
    assert 2**30 <= memory < 2**31
    assert after.value("owner_processes", user=user) == 1


@needs_two_users
@pytest.mark.parametrize(
    ("kind", "seconds", "rhythms"),
    [
        ("spin", 8, [(23, 97), (60, 131)]),
        ("spin", 8, [(20, 100), (60, 130)]),
        ("spin", 8, [(100, 1000), (50, 50)]),
        ("random", 60, [(60, 70), (25, 100)]),
        ("random", 60, [(5, 100), (20, 80)]),
    ],
    ids=["periodic", "in-step-with-the-sampler", "saturated", "random", "random-and-mostly-idle"],
)
def test_two_jobs_at_once_share_the_whole_busy_time(
    daemon: Daemon,
    jobs: Jobs,
    results: Results,
    kind: str,
    seconds: int,
    rhythms: list[tuple[int, int]],
) -> None:
    """The split is an estimate, so its error is measured and has no bound."""
    loads = [
        jobs.load(kind, *rhythm, seconds, uid=uid, leased_from=daemon)
        for uid, rhythm in zip(JOB_UIDS, rhythms, strict=True)
    ]
    before = daemon.caught_up()
    for load in loads:
        load.start()
    true = [load.finish()["work"] for load in loads]
    after = daemon.caught_up()

    busy = after.growth(before, BUSY)
    split = after.growth(before, "gpu_split_seconds_total")
    charged = [after.growth(before, OWNER_BUSY, user=user) for user in USERS]
    for rhythm, work, charge in zip(rhythms, true, charged, strict=True):
        results.note(
            f"at once, {kind} {rhythm} for {seconds} s: "
            f"true {work:.2f} s ({work / sum(true):.0%}), "
            f"charged {charge:.2f} s ({charge / busy:.0%}), error {charge / work - 1:+.0%}"
        )
    results.note(f"at once, in all: true {sum(true):.2f} s, busy {busy:.2f} s, split {split:.2f} s")
    assert after.growth(before, OWNER_BUSY) == pytest.approx(busy, abs=0.01)
    assert sum(charged) == pytest.approx(busy, rel=0.02)
    assert 0 < split <= busy + 0.01

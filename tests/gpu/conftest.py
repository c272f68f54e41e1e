"""Each test gets its own daemon, polled with `check`. `run` prepares the two directories."""

# mypy: allow-untyped-decorators

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import smi  # noqa: E402
from harness.daemon import Daemon  # noqa: E402
from harness.jobs import Jobs  # noqa: E402
from harness.processes import Launcher  # noqa: E402
from harness.results import Results  # noqa: E402
from harness.verdicts import VerdictPoll  # noqa: E402


def directory(variable: str) -> Path:
    if variable not in os.environ:
        raise pytest.UsageError("start these tests with tests/gpu/run PREFIX")
    return Path(os.environ[variable])


def pytest_sessionstart() -> None:
    directory("STAGE_DIR")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    figures = Results(directory("RESULTS_DIR")).figures
    if figures.exists():
        terminalreporter.section("measured")
        terminalreporter.write(figures.read_text())


@pytest.fixture(scope="session")
def results() -> Results:
    return Results(directory("RESULTS_DIR"))


@pytest.fixture(scope="session")
def uuid(results: Results) -> str:
    gpu = smi.query("0", "uuid", "name", "driver_version")
    if smi.process_ids(gpu["uuid"]):
        pytest.exit("GPU 0 is in use, which would spoil every figure", returncode=1)
    results.note(f"{gpu['name']}, driver {gpu['driver_version']}")
    return gpu["uuid"]


@pytest.fixture
def launcher() -> Iterator[Launcher]:
    launcher = Launcher(directory("STAGE_DIR"))
    yield launcher
    launcher.close()


@pytest.fixture(scope="session")
def polls(uuid: str, results: Results) -> Iterator[list[VerdictPoll]]:
    polls: list[VerdictPoll] = []
    yield polls
    counts = sum((poll.counts for poll in polls), Counter[str]())
    results.note(
        f"check, polled in {len(polls)} tests: {counts['fit']} fit, {counts['unfit']} unfit, "
        f"{counts['cannot tell']} cannot tell; {sum(len(p.unexpected) for p in polls)} unexpected; "
        f"slowest {max(poll.slowest for poll in polls):.2f} s"
    )


@pytest.fixture
def unstarted_daemon(
    launcher: Launcher, uuid: str, results: Results, request: pytest.FixtureRequest
) -> Daemon:
    with results.log.open("a") as log:
        print(f"== {request.node.name}", file=log)
    return Daemon(launcher, uuid, results.log)


@pytest.fixture
def verdicts(unstarted_daemon: Daemon, polls: list[VerdictPoll]) -> Iterator[VerdictPoll]:
    poll = VerdictPoll(unstarted_daemon.check_command)
    polls.append(poll)
    yield poll
    poll.stop()
    assert poll.unexpected == []


@pytest.fixture
def daemon(unstarted_daemon: Daemon, verdicts: VerdictPoll) -> Daemon:
    unstarted_daemon.start()
    verdicts.await_fit()
    return unstarted_daemon


@pytest.fixture
def jobs(launcher: Launcher, uuid: str) -> Iterator[Jobs]:
    jobs = Jobs(launcher, uuid)
    yield jobs
    jobs.close()

"""A drain outlives a restart. These daemons are not polled, since they are meant to say unfit."""

from harness.daemon import Daemon
from harness.processes import DAEMON_UID, Launcher
from harness.results import Results
from harness.verdicts import check
from harness.waiting import wait_for


def await_verdict(daemon: Daemon, verdict: str) -> str:
    def line() -> str | None:
        given, text = check(daemon.check_command)
        return text if given == verdict else None

    return wait_for(f"check to say {verdict}", line, seconds=30)


def test_a_drain_outlives_a_restart(launcher: Launcher, uuid: str, results: Results) -> None:
    daemon = Daemon(launcher, uuid, results.log)
    daemon.start()
    await_verdict(daemon, "fit")
    daemon.tell("drain", uuid, "--reason", "fan noise")
    await_verdict(daemon, "unfit")

    daemon.stop()
    daemon.start()
    line = await_verdict(daemon, "unfit")
    results.note(f"drained, then restarted: {line}")
    assert "drained (fan noise)" in line
    assert "fan noise" in launcher.output(DAEMON_UID, daemon.command("events", "--gpu", uuid))

    daemon.tell("clear-fault", uuid)
    await_verdict(daemon, "fit")
    daemon.stop()
    daemon.start()
    await_verdict(daemon, "fit")

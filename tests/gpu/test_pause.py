"""`gputally pause` lets go of the driver."""

import time

from harness import processes
from harness.daemon import Daemon
from harness.results import Results
from harness.verdicts import VerdictPoll, check


def device_files(daemon: Daemon) -> set[str]:
    # By executable, not by parent: an orphaned child counts too.
    return {
        file
        for pid in processes.running_from(daemon.tree)
        for file in processes.files_in_use(pid)
        if file.startswith("/dev/nvidia")
    }


def test_no_device_file_is_open_once_pause_returns(
    daemon: Daemon, verdicts: VerdictPoll, results: Results
) -> None:
    before = device_files(daemon)
    with verdicts.interruption():
        start = time.monotonic()
        daemon.tell("pause")
        seconds = time.monotonic() - start
        after = device_files(daemon)

        results.note(
            f"pause took {seconds:.2f} s: {len(before)} device files before, {len(after)} after"
        )
        assert before
        assert after == set()
        daemon.wait_until("the pause", lambda page: page.get("driver_status", status="paused") == 1)
        assert device_files(daemon) == set()
        assert check(daemon.check_command)[0] == "cannot tell"

        daemon.tell("resume")
        daemon.wait_until("readings", lambda page: page.get("gpu_memory_used_bytes") is not None)
        assert device_files(daemon)

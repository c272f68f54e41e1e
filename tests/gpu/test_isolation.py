"""gputally keeps the driver out of its serving process, and itself off the GPU."""

import re

from harness import processes, smi
from harness.daemon import Daemon
from harness.jobs import Jobs
from harness.processes import DAEMON_UID, Launcher
from harness.results import Results
from harness.verdicts import VerdictPoll
from harness.waiting import recording, wait_for


def nvidia_files(pid: int) -> set[str]:
    pattern = re.compile(r"/libnvidia|/libcuda|^/dev/nvidia")
    return set(filter(pattern.search, processes.files_in_use(pid)))


def test_only_the_child_loads_the_driver(daemon: Daemon, results: Results) -> None:
    daemon.wait_until("the probe", lambda page: page.get("source_up", source="cuda") == 1)
    (child,) = daemon.driver_children()
    uid = processes.status(daemon.pid, "Uid").split()[1]
    results.note(
        f"NVIDIA files in use as uid {uid}: {len(nvidia_files(daemon.pid))} in the serving "
        f"process, {len(nvidia_files(child))} in the driver child"
    )
    assert uid != "0"
    assert nvidia_files(daemon.pid) == set()
    assert any("libnvidia-ml" in file for file in nvidia_files(child))


def test_gputally_is_never_a_process_on_the_gpu(
    launcher: Launcher,
    unstarted_daemon: Daemon,
    verdicts: VerdictPoll,
    jobs: Jobs,
    uuid: str,
    results: Results,
) -> None:
    daemon = unstarted_daemon
    with recording(lambda: smi.process_ids(uuid), pause=0) as listings:
        daemon.start()
        verdicts.await_fit()
        # The probe is too brief for one run to be sure of meeting a listing.
        for _ in range(8):
            report = launcher.output(DAEMON_UID, [daemon.tree / "bin/gputally-cuda-probe"])
            assert uuid in report
        for command in ("devices", "metrics"):
            assert uuid in launcher.output(DAEMON_UID, [daemon.program, command])
        load = jobs.load("hold", 1)
        wait_for("nvidia-smi to list a real GPU process", lambda: listings and listings[-1])

    others = set().union(*listings) - {load.pid}
    results.note(f"GPU processes besides the load, in {len(listings)} listings: {len(others)}")
    assert others == set()

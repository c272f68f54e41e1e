"""A `gputally serve`, seen from one GPU."""

import http.client
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import processes
from harness.page import Page
from harness.waiting import wait_for

BUSY = "gpu_busy_seconds_total"
OBSERVED = "gpu_observed_seconds_total"
PROFILED = "gpu_profiled_seconds_total"

# The most by which a page trails the GPU: an interval, a driver's sample, and a coalesced render.
LAG_SECONDS = 1.7
SETTINGS = ("--collect.interval=500ms", "--collect.timeout=2s", "--owners.settle=0s")


class Daemon:
    def __init__(self, launcher: processes.Launcher, uuid: str, log: Path) -> None:
        self.uuid = uuid
        self.tree = launcher.stage / "tree"
        self.program = self.tree / "bin/gputally"
        self._launcher = launcher
        home = launcher.home(processes.DAEMON_UID)
        self._log = log
        self._socket_flag = f"--control.socket={home}/gputally.sock"
        empty = home / "empty.yaml"
        empty.touch()
        empty.chmod(0o644)
        self.check_command = self.command("check", f"--config.file={empty}")
        self.job_command = self.command("job", f"--config.file={empty}")
        # Its own, so that no test inherits another's faults.
        state = tempfile.mkdtemp(prefix="state-", dir=home)
        os.chown(state, processes.DAEMON_UID, -1)
        self._flags = [f"--config.file={empty}", f"--state.directory={state}"]

    def start(self, settings: Sequence[str] = SETTINGS) -> None:
        launcher, log = self._launcher, self._log
        flags = ["--web.listen-address=127.0.0.1:0", *self._flags, *settings]
        with log.open("ab") as file:
            log_start = file.tell()
            command = self.command("serve", *flags)
            self._process = launcher.start(processes.DAEMON_UID, command, stderr=file)
        self.pid = self._process.pid

        def announcement() -> re.Match[bytes] | None:
            text = log.read_bytes()[log_start:]
            assert self._process.poll() is None, f"the daemon exited: {text!r}"
            return re.search(rb"listening on http://127\.0\.0\.1:(\d+)\D", text)

        self._port = int(wait_for("the daemon to listen", announcement)[1])
        self.wait_until("the GPU to be up", lambda page: page.get("gpu_up") == 1)

    def stop(self) -> None:
        self._process.terminate()
        assert self._process.wait(timeout=15) == 0

    def command(self, name: str, *arguments: str | Path) -> list[str | Path]:
        return [self.program, name, self._socket_flag, *arguments]

    def tell(self, name: str, *arguments: str) -> None:
        self._launcher.output(processes.DAEMON_UID, self.command(name, *arguments))

    def driver_children(self) -> list[int]:
        return processes.children(self.pid, "gputally-driver")

    def scrape_text(self) -> str:
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=2)
        try:
            connection.request("GET", "/metrics")
            response = connection.getresponse()
            assert response.status == 200
            return response.read().decode()
        finally:
            connection.close()

    def scrape(self) -> Page:
        return Page(self.scrape_text(), self.uuid)

    def wait_until(self, what: str, holds: Callable[[Page], bool]) -> Page:
        return wait_for(what, lambda: page if holds(page := self.scrape()) else None)

    def advanced(self, seconds: float, clock: str = OBSERVED) -> Page:
        """The first page on which a counter of time has grown by so much."""
        goal = (self.scrape().get(clock) or 0) + seconds
        return self.wait_until(f"{clock} to grow", lambda page: (page.get(clock) or 0) >= goal)

    def caught_up(self, clock: str = OBSERVED) -> Page:
        """A page that counts all that the GPU did before this call."""
        return self.advanced(LAG_SECONDS, clock)

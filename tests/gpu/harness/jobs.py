"""Runs the programs that load the GPU."""

import importlib.util
import json
import select
import subprocess
import sys
from pathlib import Path

import pytest

from harness.daemon import Daemon
from harness.processes import JOB_UIDS, Launcher

Figures = dict[str, float]


class Load:
    """A programs/load that is set up, and waits to be started."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self.pid = process.pid
        self._input = process.stdin
        self._output = process.stdout
        assert self._read_line() == "ready\n"

    def _read_line(self) -> str:
        readable, _, _ = select.select([self._output], [], [], 120)
        assert readable, "the load is silent"
        line: str = self._output.readline()
        assert line, "the load exited early"
        return line

    def start(self) -> None:
        self._input.write("\n")
        self._input.flush()

    def finish(self) -> Figures:
        figures: Figures = json.loads(self._read_line())
        return figures

    def run(self) -> Figures:
        self.start()
        return self.finish()


class Jobs:
    def __init__(self, launcher: Launcher, uuid: str) -> None:
        self._launcher = launcher
        self._only_this_gpu = {"CUDA_VISIBLE_DEVICES": uuid}
        self._started: list[subprocess.Popen[str]] = []

    def _start(
        self, uid: int, command: list[str | Path], leased_from: Daemon | None
    ) -> subprocess.Popen[str]:
        if leased_from:
            command = leased_from.command("run", "--", *command)
        self._started.append(self._launcher.start(uid, command, self._only_this_gpu))
        return self._started[-1]

    def close(self) -> None:
        """Lets each job end by itself: the driver may log an Xid for one killed within a kernel."""
        for process in self._started:
            if process.returncode is None:
                process.communicate(timeout=60)

    def load(
        self, *arguments: str | float, uid: int = JOB_UIDS[0], leased_from: Daemon | None = None
    ) -> Load:
        command: list[str | Path] = [self._launcher.stage / "load", *map(str, arguments)]
        return Load(self._start(uid, command, leased_from))

    def brief(self, milliseconds: float) -> Figures:
        """Runs a process that is gone as soon as it can be."""
        command: list[str | Path] = [self._launcher.stage / "load", "brief", str(milliseconds)]
        figures: Figures = json.loads(self._start(JOB_UIDS[0], command, None).communicate()[0])
        return figures

    def matmul(
        self, *arguments: float, uid: int = JOB_UIDS[0], leased_from: Daemon | None = None
    ) -> Figures:
        return self.pytorch("matmul.py", *arguments, uid=uid, leased_from=leased_from)

    def pytorch(
        self,
        name: str,
        *arguments: str | float,
        uid: int = JOB_UIDS[0],
        leased_from: Daemon | None = None,
    ) -> Figures:
        """Runs that script of programs/ to its end."""
        if not importlib.util.find_spec("torch"):
            pytest.skip(f"{sys.executable} has no PyTorch")
        script = self._launcher.stage / name
        process = self._start(uid, [sys.executable, script, *map(str, arguments)], leased_from)
        output, _ = process.communicate(timeout=120)
        assert process.returncode == 0
        figures: Figures = json.loads(output.splitlines()[-1])
        return figures

"""Polls `gputally check` while a test runs. A sound GPU must never be called unfit."""

import contextlib
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.waiting import wait_for

POLL_SECONDS = 0.25
VERDICTS = {0: "fit", 1: "unfit", 2: "cannot tell"}


def check(command: Sequence[str | Path]) -> tuple[str, str]:
    """The verdict and its line. The verdict is "wrong" if the status and the line disagree."""
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    verdict = VERDICTS.get(outcome.returncode, "wrong")
    if outcome.stdout.startswith(f"{verdict}: ") and outcome.stdout.count("\n") == 1:
        return verdict, outcome.stdout.strip()
    return "wrong", repr(outcome)


class VerdictPoll:
    """Begins before the daemon does, and so excuses "cannot tell" until `await_fit` returns."""

    def __init__(self, command: Sequence[str | Path]) -> None:
        self.counts: Counter[str] = Counter()
        self.unexpected: list[str] = []
        self.slowest = 0.0
        self._command = command
        self._excused = True
        # Held for a whole call, so that no answer is judged by the rule of another moment.
        self._lock = threading.Lock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def await_fit(self) -> None:
        wait_for("check to say fit", lambda: self._poll() == "fit", seconds=30)
        self._excused = False

    @contextlib.contextmanager
    def interruption(self) -> Iterator[None]:
        """Excuses "cannot tell" from now until check says fit after the block."""
        with self._lock:
            self._excused = True
        yield
        self.await_fit()

    def stop(self) -> None:
        self._done.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._done.wait(POLL_SECONDS):
            self._poll()

    def _poll(self) -> str:
        with self._lock:
            start = time.monotonic()
            try:
                verdict, line = check(self._command)
            except (OSError, subprocess.TimeoutExpired) as error:
                verdict, line = "wrong", str(error)
            self.slowest = max(self.slowest, time.monotonic() - start)
            self.counts[verdict] += 1
            if verdict != "fit" and not (verdict == "cannot tell" and self._excused):
                self.unexpected.append(line)
            return verdict

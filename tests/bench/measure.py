"""What the benchmarks share: starting a server, scraping it, and weighing its processes."""

import contextlib
import ctypes
import dataclasses
import gzip
import os
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

MIB = 2**20
SCRAPE_PERIOD = 15
ROOT = Path(__file__).parents[2]
NODE_EXPORTER = str(ROOT / "build/deps/bench/usr/bin/prometheus-node-exporter")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextlib.contextmanager
def running(command: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    """Ends the command's whole process group on leaving. A gputally gets a store of its own."""
    state = tempfile.TemporaryDirectory(prefix="gputally-bench-")
    process = subprocess.Popen(
        command,
        env={**os.environ, "GPUTALLY_STATE_DIRECTORY": state.name},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        state.cleanup()


def fetch(port: int, path: str = "/metrics") -> tuple[float, str]:
    """One gzip request on a new connection: the seconds until its last byte, and its body."""
    request = f"GET {path} HTTP/1.0\r\nHost: localhost\r\nAccept-Encoding: gzip\r\n\r\n".encode()
    chunks = []
    start = time.perf_counter()
    with socket.socket() as connection:
        connection.settimeout(30)
        connection.connect(("127.0.0.1", port))
        connection.sendall(request)
        while chunk := connection.recv(1 << 16):
            chunks.append(chunk)
        seconds = time.perf_counter() - start
    head, _, body = b"".join(chunks).partition(b"\r\n\r\n")
    if head.split()[1:2] != [b"200"]:
        raise ConnectionError(f"{path} answered {head[:40]!r}")
    if b"content-encoding: gzip" in head.lower():
        body = gzip.decompress(body)
    return seconds, body.decode()


def wait_until_serving(port: int, path: str) -> None:
    deadline = time.monotonic() + 60
    while True:
        try:
            fetch(port, path)
            return
        except ConnectionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def series_of(page: str) -> list[str]:
    return [line for line in page.splitlines() if line and not line.startswith("#")]


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def stat_fields(pid: int) -> list[str]:
    """The fields of /proc/PID/stat after the name; the first is number 3 in proc(5)."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def tree(pid: int) -> list[int]:
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            parents[int(name)] = int(stat_fields(int(name))[1])
    pids = [pid]
    for member in pids:
        pids.extend(child for child, parent in parents.items() if parent == member)
    return pids


def cpu_seconds(pid: int) -> float:
    """Of the whole tree, with the threads and children that have ended."""
    total = 0.0
    for member in tree(pid):
        clock = ctypes.c_int()
        with contextlib.suppress(OSError):
            if ctypes.CDLL(None).clock_getcpuclockid(member, ctypes.byref(clock)) == 0:
                total += time.clock_gettime(clock.value)
                total += sum(map(int, stat_fields(member)[13:15])) / os.sysconf("SC_CLK_TCK")
    return total


def pss_bytes(pid: int) -> int:
    """Of the whole tree."""
    total = 0
    for member in tree(pid):
        with contextlib.suppress(OSError):
            for line in Path(f"/proc/{member}/smaps_rollup").read_text().splitlines():
                if line.startswith("Pss:"):
                    total += int(line.split()[1]) * 1024
    return total


def megabytes_a_day(pid: int, seconds: float) -> float:
    """What the process has the disk write, over so long a time."""

    def written() -> int:
        lines = Path(f"/proc/{pid}/io").read_text().splitlines()
        return int(dict(line.split(": ") for line in lines)["write_bytes"])

    before = written()
    time.sleep(seconds)
    return (written() - before) / 1e6 * 86400 / seconds


def cpu_while_scraped(pid: int, port: int, seconds: float) -> float:
    """Milliseconds of CPU a second, over whole scrape periods."""
    start, before = time.monotonic(), cpu_seconds(pid)
    for count in range(1, max(1, round(seconds / SCRAPE_PERIOD)) + 1):
        fetch(port)
        time.sleep(max(0, start + count * SCRAPE_PERIOD - time.monotonic()))
    return 1000 * (cpu_seconds(pid) - before) / (time.monotonic() - start)


@dataclasses.dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def peak_rss_bytes(pid: int) -> int:
    """The sum of the peaks of those of the tree that still run."""
    total = 0
    for member in tree(pid):
        with contextlib.suppress(OSError):
            for line in Path(f"/proc/{member}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    total += int(line.split()[1]) * 1024
    return total


Outcome = subprocess.CompletedProcess[str]


def cost_of(command: Sequence[str], check: Callable[[Outcome], None], runs: int) -> Cost:
    """The median times of so many runs, after one that warms up and is watched for its memory.

    The kernel's own figure for that would include this process's, from before the exec.
    """
    peak, times = 0, []
    for run in range(runs + 1):
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=out, stderr=err)
            while not (ended := os.wait4(process.pid, 0 if run else os.WNOHANG))[0]:
                peak = max(peak, peak_rss_bytes(process.pid))
                time.sleep(0.001)
            times.append((time.perf_counter() - start, ended[2].ru_utime + ended[2].ru_stime))
            process.returncode = os.waitstatus_to_exitcode(ended[1])
            out.seek(0)
            err.seek(0)
            check(Outcome(command, process.returncode, out.read(), err.read()))
    wall, cpu = zip(*times[1:], strict=True)
    return Cost(statistics.median(wall), statistics.median(cpu), peak)


def node_exporter(program: str, port: int | str) -> list[str]:
    return [
        program,
        f"--web.listen-address=127.0.0.1:{port}",
        "--collector.disable-defaults",
        "--collector.meminfo",
        "--log.level=error",
    ]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)

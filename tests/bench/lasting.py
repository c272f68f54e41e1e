#!/usr/bin/env python3
"""Times the migration, backup, restore and salvage of a store of 0.2.0. Needs a test build."""

import argparse
import contextlib
import json
import resource
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import measure

SAMPLE = measure.ROOT / "tests/unit/store/samples/schema-2.db"
YEAR = 365 * 86400

# Eight GPUs that were always held, by jobs of one length, until a day ago.
FILL = """
DELETE FROM faults; DELETE FROM gpus; DELETE FROM usage; DELETE FROM gpu_time;
DELETE FROM job_devices; DELETE FROM jobs; DELETE FROM devices;
CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS
  (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {jobs}) SELECT i FROM n;
INSERT INTO devices SELECT i + 1, 'GPU-' || i, i, 'NVIDIA H100', NULL, '' FROM n WHERE i < 8;
INSERT INTO jobs SELECT i + 1, {start} + i / 8 * {length}, {start} + (i / 8 + 1) * {length}, 0,
  'user' || (i % 200), 'account' || (i % 20), i + 1, '', '', '', '', '', 0 FROM n;
INSERT INTO job_devices SELECT id, (id - 1) % 8 + 1, s, s * .7, s * 455.3, s, s, 0, s * .01, 0, s,
  s * .6, s * .3, 1, 5e10, 85520809984 FROM (SELECT id, {length} / 1e6 AS s FROM jobs);
WITH RECURSIVE part(job, since, until) AS (
  SELECT id, start_unix_us, end_unix_us FROM jobs UNION ALL
  SELECT job, (since / 900000000 + 1) * 900000000, until FROM part
  WHERE (since / 900000000 + 1) * 900000000 < until)
INSERT INTO usage SELECT quarter, job, (job - 1) % 8 + 1, s, s * .7, s * 455.3 FROM (
  SELECT since / 900000000 AS quarter, job,
    (min(until, (since / 900000000 + 1) * 900000000) - since) / 1e6 AS s FROM part) ORDER BY 1, 2;
INSERT INTO gpu_time SELECT quarter, device_id, total(held_seconds), 0 FROM usage GROUP BY 1, 2;
"""


def fill(database: Path, jobs: int) -> None:
    shutil.copy(SAMPLE, database)
    start = int(time.time() - YEAR - 86400) * 10**6
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.executescript(
            FILL.format(jobs=jobs, start=start, length=8 * 10**6 * YEAR // jobs)
        )


def spoil_a_page_of_usage(database: Path) -> None:
    with contextlib.closing(sqlite3.connect(database)) as connection:
        query = (
            "SELECT pageno FROM dbstat WHERE name = 'usage' AND pagetype = 'leaf' LIMIT 1 OFFSET 9"
        )
        (page,) = connection.execute(query).fetchone()
    with database.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))


def timed(name: str, *command: str) -> None:
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, before = time.monotonic(), cpu()
    subprocess.check_output(command)
    print(f"{name}: {time.monotonic() - start:.1f} s, {cpu() - before:.1f} s of CPU", flush=True)


def watch(name: str, pid: int, port: int, cause: str, start: float, cpu: float) -> None:
    """Scrapes until a record with that cause has begun."""
    latencies = []
    while True:
        seconds, page = measure.fetch(port)
        latencies.append(seconds)
        if f'cause="{cause}"' in page:
            break
        time.sleep(0.05)
    print(
        f"{name}: {time.monotonic() - start:.2f} s, {measure.cpu_seconds(pid) - cpu:.2f} s of CPU; "
        f"the slowest of {len(latencies)} scrapes took {1000 * max(latencies):.1f} ms",
        flush=True,
    )


@contextlib.contextmanager
def fake_node(build: Path) -> Iterator[list[str]]:
    command = [str(build / "tests/bench_node"), "8", "0"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:
        assert node.stdout
        yield node.stdout.readline().split()


def measure_store(build: Path, directory: Path, flags: list[str], jobs: int) -> None:
    program, database = str(build / "bin/gputally"), directory / "gputally.db"
    state, socket, port = f"--state.directory={directory}", flags[-1], measure.free_port()
    serve = [program, f"--web.listen-address=127.0.0.1:{port}", "--log.level=error", *flags, state]
    report = [program, "report", "--format=json", "--since=370d"]

    def days() -> float:
        output = subprocess.check_output([*report, state], stderr=subprocess.DEVNULL)
        return float(sum(row["held_seconds"] for row in json.loads(output))) / 8 / 86400

    def while_serving(action: Callable[[int], None]) -> None:
        with measure.running(serve) as daemon:
            measure.wait_until_serving(port, "/metrics")
            action(daemon.pid)

    def migrate(pid: int) -> None:
        watch("start and migration", pid, port, "upgrade", start, 0)
        timed("backup", program, "backup", str(directory / "backup.db"), socket)

    def salvage(pid: int) -> None:
        watch("start after the restore", pid, port, "restore", start, 0)
        with subprocess.Popen([*report, socket], stdout=subprocess.DEVNULL):
            watch("salvage", pid, port, "salvage", time.monotonic(), measure.cpu_seconds(pid))

    fill(database, jobs)
    print(f"== {jobs} jobs: {database.stat().st_size / 1e6:.0f} MB", flush=True)
    start = time.monotonic()
    while_serving(migrate)
    print(f"days of usage after it: {days():.2f}")
    timed("restore", program, "restore", str(directory / "backup.db"), state)
    spoil_a_page_of_usage(database)
    start = time.monotonic()
    while_serving(salvage)
    print(f"days of usage after it: {days():.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=measure.ROOT / "build")
    parser.add_argument("jobs", nargs="?", type=int, default=1_000_000, metavar="JOBS")
    options = parser.parse_args()
    build = options.build.resolve()
    with tempfile.TemporaryDirectory(dir=build) as directory, fake_node(build) as flags:
        measure_store(build, Path(directory), flags, options.jobs)


if __name__ == "__main__":
    main()

"""A cluster's month totals over 15 days, as a server would hold them, and the true bill."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import datetime
import hashlib
import http.client
import math
import subprocess
import tempfile
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

import measure

HOUR = 3600
DAY = 24 * HOUR
# Samples go on into the future, so that the nodes are still live when the backfill has ended.
AHEAD = 20 * 60
FAMILIES = ("held_seconds", "busy_seconds", "energy_joules")
PROMETHEUS = measure.ROOT / "build/deps/prometheus/usr/bin"
VICTORIA_METRICS = measure.ROOT / "build/deps/victoria-metrics/usr/bin/victoria-metrics"

# How long ago each of these happened, by node and by user.
RENAMED = {0: 7 * DAY, 1: HOUR}
LEFT = {2: 5 * DAY}
FORGOTTEN = {"user3": 7 * DAY, "user4": HOUR}


@dataclasses.dataclass(frozen=True)
class Density:
    """Seconds between samples."""

    recent: int  # Raw, in the last three hours.
    earlier: int
    rules: int
    block: int  # The span of one of Prometheus's blocks.


@dataclasses.dataclass(frozen=True)
class Month:
    name: str
    start: int
    end: int


@dataclasses.dataclass(frozen=True)
class Series:
    name: str  # With its labels.
    since: float
    until: float
    # Its value is the time, held between these two, less the origin, times the rate.
    low: float
    high: float
    origin: float = 0
    rate: float = 1
    is_rule: bool = False
    is_thin: bool = False  # It has one sample a block.

    def at(self, moment: float) -> int:
        return int((min(max(moment, self.low), self.high) - self.origin) * self.rate)


def month_before(now: int, back: int) -> Month:
    today = datetime.datetime.fromtimestamp(now, datetime.UTC)
    number = today.year * 12 + today.month - 1 - back
    start, end = (
        datetime.datetime(n // 12, n % 12 + 1, 1, tzinfo=datetime.UTC) for n in (number, number + 1)
    )
    return Month(f"{start:%Y-%m}", int(start.timestamp()), int(end.timestamp()))


class History:
    def __init__(self, nodes: int, lines: int, density: Density) -> None:
        self.now = int(time.time())
        self.density = density
        self.months = [month_before(self.now, back) for back in range(3)]
        self.series: list[Series] = []
        # Last month's amounts, by account and user, in the order of FAMILIES.
        self.bill: dict[tuple[str, str], list[int]] = collections.defaultdict(lambda: [0, 0, 0])
        since = self.months[2].start
        self.add_rule("gputally:month_rules_since_timestamp_seconds", since, since)
        for month in self.months:
            label = f'{{month="{month.name}"}}'
            self.add_rule(f"month:gputally_exported:group{label}", 1, 1, month.start)
            for which in ("min", "max"):
                name = f"month:gputally_start_timestamp_seconds:{which}{label}"
                self.add_rule(name, month.start, month.start, month.start)
        for node in range(nodes):
            self.add_node(node, lines)

    def add_rule(
        self, name: str, low: float, high: float, since: float = 0, until: float = math.inf
    ) -> None:
        self.series.append(Series(name, since, until, low, high, is_rule=True))

    def add_node(self, node: int, lines: int) -> None:
        record = f'record="{hashlib.sha256(str(node).encode()).hexdigest()[:16]}"'
        left = self.now - LEFT.get(node, -math.inf)
        renamed = self.now - RENAMED.get(node, math.inf)
        instances = [(f"old{node}:9835", 0.0, renamed), (f"gpu{node}:9835", renamed, left)]
        targets = []
        for instance, since, until in instances:
            if since > until:
                continue
            target = f'instance="{instance}",job="gputally"'
            targets.append((target, since, until))
            for name, value in (
                (f"gputally_driver_gpus{{{target}}}", 8),
                (f"gputally_names_withheld{{{target}}}", 0),
                (
                    f'gputally_record_start_timestamp_seconds{{{target},{record},cause="new_store"}}',
                    self.months[2].start,
                ),
            ):
                self.series.append(Series(name, since, until, value, value))
            for what in ("gpus", "totals"):
                name = (
                    f'instance:gputally_has_{what}_timestamp_seconds:max{{instance="{instance}"}}'
                )
                self.add_rule(name, 0, until, since)
            for month in self.months:
                first, label = max(since, month.start), f'month="{month.name}"'
                name = f"gputally_month_start_timestamp_seconds{{{target},{label}}}"
                self.series.append(Series(name, first, until, month.start, month.start))
                is_held = month is self.months[0] and node not in LEFT
                state = f'{label},{record},state="{"held" if is_held else "settled"}"'
                name = f"gputally_month_state_timestamp_seconds{{{target},{state}}}"
                self.series.append(Series(name, first, until, 0, math.inf))
                name = f'month:gputally_state_timestamp_seconds:max{{{state},node="{instance}"}}'
                self.add_rule(name, 0, until, first, math.inf if until == left else until)
                # Only in months that are not billed, where they must not count against the bill.
                if node % 50 == 5 and month is not self.months[1]:
                    what = "pending" if is_held else "missing"
                    name = f"gputally_month_{what}_seconds{{{target},{label},{record}}}"
                    self.series.append(Series(name, first, until, 600, 600))
                    if not is_held:
                        name = f"month:gputally_missing_seconds:max{{{label},{record}}}"
                        self.add_rule(name, 600, 600, first)
        for month in self.months:
            if month.start < left:
                for line in range(lines):
                    self.add_line(node, record, month, line, targets)

    def add_line(
        self,
        node: int,
        record: str,
        month: Month,
        line: int,
        targets: list[tuple[str, float, float]],
    ) -> None:
        """The first line is the idle energy."""
        left = targets[-1][2]
        number = (node + line) % 500
        account, user = f"account{number % 40}", f"user{number}"
        suffix = "" if line else ".idle"
        labels = (
            f'month="{month.name}",{record},line="{month.name.replace("-", "")}.{line + 1}{suffix}"'
            ',model="NVIDIA H100 80GB HBM3"'
        )
        names = [(f'{labels},account="{account}",user="{user}"', 0.0, math.inf)]
        if line == 0:
            names, account, user = [(labels, 0.0, math.inf)], "(idle)", ""
        elif user in FORGOTTEN and (forgotten := self.now - FORGOTTEN[user]) < left:
            erased = f'{labels},account="{account}"'
            names, user = [(names[0][0], 0.0, forgotten), (erased, forgotten, math.inf)], ""

        held = 0.05 + (node * 31 + line * 17) % 97 / 200
        is_billed = month is self.months[1]
        for index, rate in enumerate((held, 0.6 * held, 400 * held)):
            if line == 0 and index < 2:
                continue
            high = min(month.end, left)
            total = Series("", 0, 0, month.start, high, month.start, rate, is_thin=not is_billed)
            if is_billed:
                self.bill[account, user][index] += total.at(self.now)
            for owner, start, until in names:
                since = max(start, month.start)
                name = f"month:gputally_{FAMILIES[index]}:max{{{owner}}}"
                self.series.append(
                    dataclasses.replace(total, name=name, since=since, until=until, is_rule=True)
                )
                for target, first, last in targets:
                    name = f"gputally_month_{FAMILIES[index]}_total{{{target},{owner}}}"
                    self.series.append(
                        dataclasses.replace(
                            total, name=name, since=max(since, first), until=min(until, last)
                        )
                    )

    def blocks(self) -> range:
        span = self.density.block
        return range((self.now - 15 * DAY) // span * span, self.now + AHEAD, span)

    def write_block(self, start: int, path: Path) -> int:
        """Writes OpenMetrics text, and gives the number of samples."""
        first, recent, last = self.now - 15 * DAY, self.now - 3 * HOUR, self.now + AHEAD
        raw = {*range(first, recent, self.density.earlier)}
        raw |= {*range(recent, last, self.density.recent)}
        raw |= {self.now - ago for ago in LEFT.values()}
        ruled = set(range(self.now - 600, first, -self.density.rules))
        times = [
            sorted(t for t in each if start <= t < start + self.density.block)
            for each in (raw, ruled)
        ]
        stamps: dict[tuple[bool, bool, float, float], tuple[list[int], list[str]]] = {}
        count = 0
        with path.open("w") as file:
            for series in self.series:
                key = (series.is_rule, series.is_thin, series.since, series.until)
                if key not in stamps:
                    kept = [t for t in times[series.is_rule] if series.since < t <= series.until]
                    kept = kept[-1:] if series.is_thin else kept
                    stamps[key] = kept, ["", *(f" {t}\n" for t in kept)]
                moments, ends = stamps[key]
                if not moments:
                    continue
                count += len(moments)
                if (value := series.at(moments[0])) == series.at(moments[-1]):
                    file.write(f"{series.name} {value}".join(ends))
                else:
                    file.writelines(f"{series.name} {series.at(t)} {t}\n" for t in moments)
            file.write("# EOF\n")
        return count


def post(port: int, path: str, body: Path | None = None) -> None:
    with contextlib.ExitStack() as stack:
        connection = http.client.HTTPConnection("127.0.0.1", port, blocksize=1 << 20)
        stack.callback(connection.close)
        connection.request("POST", path, stack.enter_context(body.open("rb")) if body else None)
        response = connection.getresponse()
        if response.status >= 300:
            raise SystemExit(f"{path} answered {response.status}: {response.read(500)!r}")


@dataclasses.dataclass
class Server:
    pid: int
    port: int
    samples: int
    is_prometheus: bool

    def drop_rules(self) -> None:
        match = urllib.parse.quote('{__name__=~".*:.*"}')
        post(self.port, f"/api/v1/admin/tsdb/delete_series?match[]={match}")
        if self.is_prometheus:
            post(self.port, "/api/v1/admin/tsdb/clean_tombstones")


@contextlib.contextmanager
def prometheus(history: History) -> Iterator[Server]:
    """The data is in the build tree, since /tmp may be in memory."""
    with tempfile.TemporaryDirectory(dir=measure.ROOT / "build") as work:
        # A file for each block, since promtool parses the whole of its input once for each.
        def backfill(start: int) -> int:
            text = Path(work, f"{start}.txt")
            if count := history.write_block(start, text):
                command = [str(PROMETHEUS / "promtool"), "tsdb", "create-blocks-from"]
                command += ["--quiet", f"--max-block-duration={history.density.block}s"]
                subprocess.run([*command, "openmetrics", text, f"{work}/data"], check=True)
            text.unlink()
            return count

        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            samples = sum(pool.map(backfill, reversed(history.blocks())))
        port = measure.free_port()
        command = [
            str(PROMETHEUS / "prometheus"),
            "--config.file=/dev/null",
            f"--storage.tsdb.path={work}/data",
            "--storage.tsdb.max-block-duration=2h",  # So that it merges no blocks meanwhile.
            f"--web.listen-address=127.0.0.1:{port}",
            "--web.enable-admin-api",
            "--log.level=error",
        ]
        with measure.running(command) as server:
            measure.wait_until_serving(port, "/-/ready")
            yield Server(server.pid, port, samples, is_prometheus=True)


@contextlib.contextmanager
def victoria_metrics(history: History) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(dir=measure.ROOT / "build") as work:
        port = measure.free_port()
        command = [
            str(VICTORIA_METRICS),
            f"-storageDataPath={work}/data",
            f"-httpListenAddr=127.0.0.1:{port}",
            "-search.disableCache",
            "-loggerLevel=ERROR",
        ]
        with measure.running(command) as server:
            measure.wait_until_serving(port, "/health")
            text, samples = Path(work, "block.txt"), 0
            for start in history.blocks():
                samples += history.write_block(start, text)
                post(port, "/api/v1/import/prometheus", text)
            # It parses an import after it has answered.
            time.sleep(2)
            post(port, "/internal/force_flush")
            time.sleep(2)
            yield Server(server.pid, port, samples, is_prometheus=False)

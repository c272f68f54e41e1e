#!/usr/bin/env python3
"""Times the commands that ask a whole cluster, which is simulated on loopback.

It fails on a wrong or incomplete answer, and not on a slow one.
"""

import argparse
import csv
import functools
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cluster_months
import cluster_nodes
import measure

BUILD = measure.ROOT / "build"
INCOMPLETE = 3
ADDRESS = re.compile(r"127\.0\.0\.1:\d+")
# The CSV's columns for cluster_months.FAMILIES, and their units.
COLUMNS = (("held_hours", 3600), ("busy_hours", 3600), ("energy_kwh", 3.6e6))

Faults = Callable[[measure.Outcome], Iterator[str]]


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.failed = False
        self.first: dict[str, measure.Cost] = {}

    def time(self, what: str, nodes: int, words: list[str], status: int, faults: Faults) -> None:
        """Prints a row. Its last cell compares the cost with that at the first size."""
        found: set[str] = set()

        def check(outcome: measure.Outcome) -> None:
            if outcome.returncode != status:
                found.add(f"exit status {outcome.returncode}, not {status}: {outcome.stderr[:999]}")
            if outcome.stdout:
                found.update(faults(outcome))
            else:
                found.add("it printed nothing")

        command = [str(self.options.binary), *words, "--config.file=/dev/null"]
        cost = measure.cost_of(command, check, self.options.runs)
        first = self.first.setdefault(what, cost)
        measure.print_row(
            what,
            nodes,
            f"{cost.seconds:.2f} s",
            f"{cost.cpu_seconds:.2f} s",
            f"{cost.peak_bytes / measure.MIB:.0f} MiB",
            f"{cost.seconds / first.seconds:.1f} x, {cost.cpu_seconds / first.cpu_seconds:.1f} x",
        )
        for fault in sorted(found)[:20]:
            print(f"WRONG: {fault}", flush=True)
            self.failed = True

    def nodes(self) -> None:
        answers = cluster_nodes.real_answers(self.options.binary, self.options.busy_node)
        for count in self.options.nodes:
            for hanging in (0, max(1, count // 20)):
                self.ask_nodes(answers, count, hanging)

    def ask_nodes(self, answers: cluster_nodes.Answers, count: int, hanging: int) -> None:
        with_job, answering = max(2, count // 10), count - hanging
        gpus = cluster_nodes.GPUS
        with cluster_nodes.simulated(answers, count, with_job, hanging) as addresses:
            for words, shown, total in (
                (["status"], answering, f"{gpus * answering} GPUs on {answering} nodes"),
                (
                    ["job", str(cluster_nodes.JOB)],
                    with_job,
                    f"{with_job} nodes, {gpus * with_job} GPUs",
                ),
            ):
                self.time(
                    f"`{words[0]}`" + (", some hang" if hanging else ""),
                    count,
                    [*words, "--nodes", ",".join(addresses)],
                    INCOMPLETE if hanging else 0,
                    functools.partial(
                        listing_faults, set(addresses[:shown]), set(addresses[answering:]), total
                    ),
                )

    def bill(self) -> None:
        for count in self.options.nodes:
            self.ask_for_bill(count)

    def ask_for_bill(self, count: int) -> None:
        options = self.options
        density = cluster_months.Density(
            options.recent_step, options.earlier_step, options.rule_step, 3600 * options.block_hours
        )
        history = cluster_months.History(count, options.lines, density)
        start = (
            cluster_months.victoria_metrics
            if options.victoria_metrics
            else cluster_months.prometheus
        )
        with start(history) as server:
            print(
                f"{count} nodes: {len(history.series):,} series and {server.samples:,} samples,",
                f"backfilled in {time.time() - history.now:.0f} s",
                flush=True,
            )
            words = ["report", "--month=last", "--by=account,user", "--format=csv", "--cluster"]
            os.environ["GPUTALLY_CLUSTER_PROMETHEUS"] = f"http://127.0.0.1:{server.port}"
            faults = functools.partial(bill_faults, history)
            self.time("The bill, with the rules", count, words, 0, faults)
            server.drop_rules()
            # Fifteen days do not reach back to the start of last month, and it must say so.
            self.time("The bill, without them", count, words, INCOMPLETE, faults)
        if time.time() > history.now + cluster_months.AHEAD:
            raise SystemExit("the samples had run out by the end; choose longer steps")


def listing_faults(
    shown: set[str], silent: set[str], total: str, outcome: measure.Outcome
) -> Iterator[str]:
    if total not in re.sub(r"(?<=\d),(?=\d)", "", outcome.stdout):
        yield f"the output lacks '{total}'"
    rows, lacking = (set(ADDRESS.findall(text)) for text in (outcome.stdout, outcome.stderr))
    # A long receipt has rows only for what stands out.
    is_summed_up = "Only the GPUs that stand out" in outcome.stdout
    if wrong := rows - shown if is_summed_up else rows ^ shown:
        yield f"the rows are wrong about {len(wrong)} nodes"
    if wrong := lacking ^ silent:
        yield f"stderr is wrong about {len(wrong)} nodes"


def bill_faults(history: cluster_months.History, outcome: measure.Outcome) -> Iterator[str]:
    rows = list(csv.DictReader(outcome.stdout.splitlines()))
    bill = {(row["account"], row["user"]): row for row in rows}
    if len(bill) != len(rows):
        yield "a payer has two rows"
    for payer in bill.keys() | history.bill.keys():
        for (column, unit), truth in zip(COLUMNS, history.bill.get(payer, (0, 0, 0)), strict=True):
            figure = float(bill.get(payer, {}).get(column) or 0)
            if abs(figure - truth / unit) > 1e-6:
                yield f"{payer} has {figure} {column}, not {truth / unit:.6f}"
    for line in outcome.stderr.splitlines()[1:]:
        if "reach back only to" not in line:
            yield f"it says: {line.strip()}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--only", choices=("nodes", "bill"), help="leave out the other part")
    add("--binary", type=Path, default=BUILD / "bin/gputally", help="beside its gputally-fetch")
    add("--busy-node", type=Path, default=BUILD / "tests/busy_node", help="the fake node")
    add("--nodes", type=int, nargs="+", default=[100, 1000], help="the sizes of the cluster")
    add("--runs", type=int, default=3, help="of each command, for the median")
    add("--lines", type=int, default=20, help="totals for each node and month")
    add("--recent-step", type=int, default=60, help="seconds between the last 3 hours' samples")
    add("--earlier-step", type=int, default=6 * 3600, help="seconds between earlier samples")
    add("--rule-step", type=int, default=3600, help="seconds between the rules' samples")
    add("--block-hours", type=int, default=162, choices=(18, 54, 162), help="Prometheus's blocks")
    add("--victoria-metrics", action="store_true", help="in place of Prometheus")
    options = parser.parse_args()
    if min(options.nodes) < 3:
        parser.error("--nodes must be 3 or more")
    for name in ("runs", "lines", "recent_step", "earlier_step", "rule_step"):
        if getattr(options, name) < 1:
            parser.error(f"--{name.replace('_', '-')} must be 1 or more")
    os.environ["TZ"] = "UTC"

    benchmark = Benchmark(options)
    measure.print_row("", "Nodes", "Time", "CPU", "Peak memory", "Time and CPU over the first size")
    if options.only != "bill":
        benchmark.nodes()
    if options.only != "nodes":
        benchmark.bill()
    raise SystemExit(benchmark.failed)


if __name__ == "__main__":
    main()

"""The GPM counters tell useful work from a GPU that is merely busy, and count PCIe traffic."""

# mypy: allow-untyped-decorators

import pytest
from harness import smi
from harness.daemon import PROFILED, Daemon
from harness.jobs import Jobs
from harness.results import Results

TENSOR = "gpu_tensor_active_seconds_total"
GRAPHICS = "gpu_graphics_active_seconds_total"
PCIE = "gpu_pcie_bytes_total"
STALLED = "gpu_stalled_seconds_total"


@pytest.fixture(scope="module", autouse=True)
def needs_gpm(uuid: str) -> None:
    if float(smi.query(uuid, "compute_cap")["compute_cap"]) < 9:
        pytest.skip("GPM needs Hopper or later")


def test_tensor_seconds_rise_under_a_bf16_matrix_product(
    daemon: Daemon, jobs: Jobs, results: Results
) -> None:
    before = daemon.scrape()
    busy = jobs.matmul(200, 200, 2)["busy"]
    tensor = daemon.caught_up(PROFILED).growth(before, TENSOR)

    results.note(f"bf16 products for {busy:.2f} s: tensor-active {tensor:.3f} s")
    assert 0.3 * busy < tensor < 1.1 * busy


def test_tensor_seconds_stand_still_under_a_spinning_kernel(
    daemon: Daemon, jobs: Jobs, results: Results
) -> None:
    before = daemon.scrape()
    busy = jobs.load("spin", 100, 100, 2).run()["busy"]
    after = daemon.caught_up(PROFILED)

    tensor, graphics = after.growth(before, TENSOR), after.growth(before, GRAPHICS)
    results.note(
        f"spinning for {busy:.2f} s: tensor-active {tensor:.3f} s, graphics-active {graphics:.3f} s"
    )
    assert graphics > 0.8 * busy
    assert tensor < 0.01 * busy


def test_a_kernel_that_only_polls_is_stalled(daemon: Daemon, jobs: Jobs, results: Results) -> None:
    load = jobs.load("poll", 7)
    load.start()
    daemon.wait_until("a stall", lambda page: page.get("gpu_state", state="stalled") == 1)
    elapsed = load.finish()["elapsed"]
    page = daemon.caught_up(PROFILED)

    results.note(f"polling for {elapsed:.2f} s: stalled {page.value(STALLED):.2f} s")
    assert page.value(STALLED) == pytest.approx(elapsed, abs=1.5)
    assert page.value("gpu_state") == 1
    assert page.get("gpu_state", state="stalled") is None


@pytest.mark.parametrize(("blocks", "threads"), [(264, 1024), (132, 32)])
def test_integer_work_is_not_stalled(
    daemon: Daemon, jobs: Jobs, results: Results, blocks: int, threads: int
) -> None:
    load = jobs.load("hash", blocks, threads, 5)
    load.start()
    daemon.wait_until("work", lambda page: page.get("gpu_state", state="working") == 1)
    elapsed = load.finish()["elapsed"]
    page = daemon.caught_up(PROFILED)

    results.note(
        f"hashing in {blocks} x {threads} threads for {elapsed:.2f} s: "
        f"stalled {page.value(STALLED):.2f} s"
    )
    assert page.value(GRAPHICS) > 0.8 * elapsed
    assert page.value(STALLED) == 0


@pytest.mark.parametrize("load", ["tiny", "cached", "training"])
def test_honest_work_is_not_stalled(
    daemon: Daemon, jobs: Jobs, results: Results, load: str
) -> None:
    elapsed = jobs.pytorch("honest.py", load, 6)["elapsed"]
    page = daemon.caught_up(PROFILED)

    shares = ", ".join(
        f"{pipe} {page.value(f'gpu_{pipe}_active_seconds_total') / elapsed:.4f}"
        for pipe in ("graphics", "tensor", "fp32", "dram")
    )
    results.note(f"{load} for {elapsed:.2f} s: stalled {page.value(STALLED):.2f} s; {shares}")
    assert page.value(GRAPHICS) > 0.8 * elapsed
    assert page.value(STALLED) == 0


def test_pcie_bytes_match_a_known_copy(daemon: Daemon, jobs: Jobs, results: Results) -> None:
    load = jobs.load("copy", 4)
    before = daemon.caught_up(PROFILED)
    copied = load.run()["bytes"]
    after = daemon.caught_up(PROFILED)

    received = after.growth(before, PCIE, direction="receive")
    sent = after.growth(before, PCIE, direction="transmit")
    results.note(
        f"copied {copied / 1e9:.1f} GB to the GPU: received {received / 1e9:.1f} GB "
        f"({received / copied - 1:+.1%}), transmitted {sent / 1e9:.1f} GB"
    )
    assert abs(received / copied - 1) <= 0.1
    assert sent < received / 2

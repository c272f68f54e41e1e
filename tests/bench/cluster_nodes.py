"""Simulated nodes on loopback, which replay the answers of one real daemon."""

import asyncio
import contextlib
import dataclasses
import functools
import json
import multiprocessing
import re
import resource
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import measure

GPUS = 8
JOB = 910
UUID = re.compile(r"GPU-[0-9a-f]{8}(-[0-9a-f-]{27})")


@dataclasses.dataclass
class Answers:
    status: str
    job: str
    no_job: str


def add_job_process(proc: Path, pid: int) -> None:
    """What FakeNode::AddProcess writes; busy_node only tells the driver."""
    directory = proc / str(pid)
    directory.mkdir()
    cgroup = f"0::/system.slice/slurmstepd.scope/job_{JOB}/step_0/user/task_0\n"
    (directory / "cgroup").write_text(cgroup)
    uids = "\t61000" * 4
    (directory / "status").write_text(f"Name:\tpython\nPid:\t{pid}\nPPid:\t1\nUid:{uids}\n")
    stat = f"{pid} (python) S 1 {pid} {pid} 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 100 4096 1 0\n"
    (directory / "stat").write_text(stat)


def real_answers(binary: Path, busy_node: Path) -> Answers:
    """Of a daemon on the fake driver, whose GPUs are all held by the job."""
    with contextlib.ExitStack() as stack:
        node = stack.enter_context(
            subprocess.Popen(
                [busy_node, str(GPUS)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        )
        stack.callback(node.kill)
        assert node.stdin and node.stdout
        files = Path(node.stdout.readline().strip())
        if not (files / "libnvidia-ml.so.1").exists():
            raise SystemExit(f"{busy_node} made no fake node")
        stack.callback(shutil.rmtree, files)
        for gpu in range(GPUS):
            add_job_process(files / "proc", 1000 + gpu)
            print("start", gpu, 1000 + gpu, file=node.stdin, flush=True)
        port = measure.free_port()
        command = [
            str(binary),
            "--config.file=/dev/null",
            f"--web.listen-address=127.0.0.1:{port}",
            f"--control.socket={files}/gputally.sock",
            f"--path.procfs={files}/proc",
            f"--path.sysfs={files}/sys",
            f"--path.pod-logs={files}/pods",
            f"--path.container-logs={files}/containers",
            f"--path.nvml={files}/libnvidia-ml.so.1",
            f"--path.cuda-probe={files}/probe",
            f"--path.kmsg={files}/dev/kmsg",
            "--collect.interval=500ms",
            "--owners.settle=0",
            "--log.level=error",
        ]
        stack.enter_context(measure.running(command))
        measure.wait_until_serving(port, "/-/ready")
        time.sleep(3)
        paths = ("status", f"job?id={JOB}", f"job?id={JOB + 1}")
        return Answers(*(measure.fetch(port, f"/api/v1/{path}")[1] for path in paths))


def as_node(answer: str, number: int) -> bytes:
    """The HTTP response, with the node's own record and GPUs."""
    record = json.loads(answer)["record"]
    if not record:
        raise SystemExit("the daemon has no record")
    text = answer.replace(record, f"{number:0{len(record)}x}")
    body = UUID.sub(lambda uuid: f"GPU-{number:04x}{uuid[0][8:12]}{uuid[1]}", text).encode()
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    return head.encode() + b"Connection: close\r\n\r\n" + body


class Replay(asyncio.Protocol):
    """Hangs on a path for which it has no response."""

    def __init__(self, responses: dict[bytes, bytes]) -> None:
        self.responses = responses
        self.request = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.request += data
        if b"\r\n\r\n" not in self.request:
            return
        if response := self.responses.get(self.request.split()[1].partition(b"?")[0]):
            self.transport.write(response)
            self.transport.close()


def serve(nodes: list[tuple[socket.socket, dict[bytes, bytes]]]) -> None:
    loop = asyncio.new_event_loop()
    for listener, responses in nodes:
        replay = functools.partial(Replay, responses)
        loop.run_until_complete(loop.create_server(replay, sock=listener))
    loop.run_forever()


@contextlib.contextmanager
def simulated(answers: Answers, count: int, with_job: int, hanging: int) -> Iterator[list[str]]:
    """Gives the nodes' addresses. The first have the job, and the last hang."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 3 * count + 100), limits[1]))
    nodes = []
    for number in range(count):
        job = answers.job if number < with_job else answers.no_job
        responses = {
            b"/api/v1/status": as_node(answers.status, number),
            b"/api/v1/job": as_node(job, number),
        }
        listener = socket.create_server(("127.0.0.1", 0))
        nodes.append((listener, responses if number < count - hanging else {}))
    server = multiprocessing.get_context("fork").Process(target=serve, args=(nodes,), daemon=True)
    server.start()
    addresses = [f"127.0.0.1:{listener.getsockname()[1]}" for listener, _ in nodes]
    for listener, _ in nodes:
        listener.close()
    # The command must raise its own.
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    try:
        yield addresses
    finally:
        server.kill()
        server.join()

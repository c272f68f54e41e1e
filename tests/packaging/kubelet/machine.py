"""A guest under qemu's software emulation, in which commands run through its guest agent."""

import base64
import json
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from api_server import free_ports

PATIENCE_SECONDS = 600
# Where the guest finds the one port of this machine that it can reach.
FORWARDED_ADDRESS = "10.0.2.100:443"
# Emulated, any clock but the TSC makes each reading of the time a slow system call.
KERNEL_ARGUMENTS = (
    "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 net.ifnames=0 mitigations=off "
    "tsc=reliable systemd.mask=getty.target systemd.mask=systemd-logind.service"
)

T = TypeVar("T")


def eventually(what: str, attempt: Callable[[], T]) -> T:
    """The first true result."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := attempt()):
        if time.monotonic() > deadline:
            raise AssertionError(f"never held: {what}")
        time.sleep(1)
    return result


class Machine:
    """Runs until `stack` is closed."""

    def __init__(self, stack: ExitStack, directory: Path, disk: str, kernel: str, port: int):
        agent, self.console = directory / "agent", directory / "console"
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(agent))
        listener.listen()
        listener.settimeout(60)
        forward = f"guestfwd=tcp:{FORWARDED_ADDRESS}-cmd:nc -N 127.0.0.1 {port}"
        # Leads to the guest's port 80.
        (self.web_port,) = free_ports(1)
        forward += f",hostfwd=tcp:127.0.0.1:{self.web_port}-10.0.2.15:80"
        qemu = subprocess.Popen(
            ["qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "3G"]
            + ["-nodefaults", "-display", "none", "-no-reboot", "-serial", f"file:{self.console}"]
            + ["-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe"]
            + ["-device", "nvme,drive=disk,serial=disk"]
            + ["-nic", f"user,model=virtio-net-pci,restrict=on,{forward}"]
            + ["-device", "virtio-serial", "-chardev", f"socket,id=agent,path={agent}"]
            + ["-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"]
            + ["-kernel", kernel, "-append", KERNEL_ARGUMENTS],
            stdin=subprocess.DEVNULL,
        )
        stack.enter_context(qemu)
        stack.callback(qemu.kill)
        connection = stack.enter_context(listener.accept()[0])
        connection.settimeout(PATIENCE_SECONDS)
        self._agent = stack.enter_context(connection.makefile("rw"))
        # qemu holds this until the agent has started.
        self._ask("guest-ping")

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        pid = self._ask(
            "guest-exec", path="/bin/bash", arg=["-ec", script], **{"capture-output": True}
        )["pid"]
        deadline = time.monotonic() + PATIENCE_SECONDS
        pause = 0.1
        while not (status := self._ask("guest-exec-status", pid=pid))["exited"]:
            if time.monotonic() > deadline:
                raise AssertionError(f"never ended: {script}")
            # The agent logs each question, which is dear under emulation.
            time.sleep(pause := min(1.5 * pause, 2))
        out, err = (base64.b64decode(status.get(f"{name}-data", "")) for name in ("out", "err"))
        return subprocess.CompletedProcess(
            script, status.get("exitcode", -1), out.decode(), err.decode()
        )

    def run(self, script: str) -> str:
        outcome = self.attempt(script)
        if outcome.returncode != 0:
            raise AssertionError(f"{script} failed:\n{outcome.stdout}{outcome.stderr}")
        return outcome.stdout

    def _ask(self, command: str, **arguments: object) -> Any:
        print(
            json.dumps({"execute": command, "arguments": arguments}), file=self._agent, flush=True
        )
        line = self._agent.readline()
        if not line or "return" not in (reply := json.loads(line)):
            raise AssertionError(f"{command} failed: {line}\n{self.console.read_text()}")
        return reply["return"]

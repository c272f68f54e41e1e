"""A cluster of one node, node7: the control plane on loopback, and the kubelet in a guest."""

import json
import os
import re
import shlex
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPException
from typing import Any

from api_server import ApiServer
from machine import FORWARDED_ADDRESS, Machine, eventually

IMAGE = "localhost/gputally:test"


class Page:
    """One scrape."""

    def __init__(self, text: str) -> None:
        self._series = [
            (name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", text, re.MULTILINE)
        ]

    def select(self, name: str, **labels: str) -> list[tuple[dict[str, str], float]]:
        return [
            (has, value)
            for each, has, value in self._series
            if each in (name, f"gputally_{name}") and labels.items() <= has.items()
        ]

    def value(self, name: str, **labels: str) -> float | None:
        found = self.select(name, **labels)
        if len(found) > 1:
            raise AssertionError(f"several series match {name} {labels}: {found}")
        return found[0][1] if found else None


class Cluster:
    """Runs until `stack` is closed."""

    def __init__(self, stack: ExitStack) -> None:
        self.server = ApiServer(stack)
        self.run = self.server.run
        self.token = ""
        common = ("--kubeconfig=.kube/config", "--secure-port=0", "--leader-elect=false")
        self.server.start("kube-scheduler", *common)
        self.server.start(
            "kube-controller-manager",
            *common,
            "--controllers=daemonset,garbagecollector,nodelifecycle,serviceaccount,"
            "resourceclaim-controller",
            "--node-monitor-grace-period=10m",
        )
        disk, kernel = os.environ["GPUTALLY_TEST_DISK"], os.environ["GPUTALLY_TEST_KERNEL"]
        self.node = Machine(stack, self.server.directory, disk, kernel, self.server.port)
        self._start_kubelet()
        self.fake = json.loads(self.node.run("cat /check/node.json"))

    def create(self, version: str, kind: str, name: str, namespace: str = "", **rest: Any) -> None:
        metadata = {"name": name, "namespace": namespace}
        manifest = {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}
        self.run("kubectl", "create", "-f-", text=json.dumps(manifest))

    def get(self, *what: str) -> Any:
        return json.loads(self.run("kubectl", "get", "-ojson", *what))

    def ask(self, path: str, token: str = "") -> str:
        """Through the chart's hostPort. Empty if nothing answers."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with closing(HTTPConnection("127.0.0.1", self.node.web_port, timeout=10)) as connection:
            try:
                connection.request("GET", path, headers=headers)
                return connection.getresponse().read().decode()
            except (OSError, HTTPException):
                return ""

    def scrape(self) -> Page:
        return Page(self.ask("/metrics", self.token))

    def script_gpus(self, command: str) -> None:
        """A line for scripted_node."""
        self.node.run(f"echo {command} >/check/commands")

    def _start_kubelet(self) -> None:
        kubeconfig = (self.server.directory / ".kube/config").read_text()
        kubeconfig = kubeconfig.replace(f"127.0.0.1:{self.server.port}", FORWARDED_ADDRESS)
        eventually("the node has its card", lambda: self.node.attempt("ip link show eth0").stdout)
        self.node.run(f"""
            ip address add 10.0.2.15/24 dev eth0
            ip link set eth0 up
            ip route add default via 10.0.2.2
            echo {shlex.quote(kubeconfig)} >/check/kubeconfig
            systemctl start containerd fake-gpus
            systemd-run --socket-property=ListenStream=10.0.2.15:80 \\
                /lib/systemd/systemd-socket-proxyd 127.0.0.1:19835
            ctr -n k8s.io images import /check/gputally.tar
            ctr -n k8s.io images import /check/pause.tar
            test -s /check/node.json
            systemctl start kubelet""")
        offered = "-ojsonpath={.status.allocatable.nvidia\\.com/mig-3g\\.40gb}"

        def offers_gpus() -> bool:
            return self.server.attempt("kubectl", "get", "node/node7", offered).stdout == "1"

        try:
            eventually("the node offers its GPUs", offers_gpus)
        except AssertionError as error:
            log = self.node.run("journalctl -n 40 -u kubelet -u device-plugin")
            raise AssertionError(f"{error}\n{log}") from None

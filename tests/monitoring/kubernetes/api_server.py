"""A Kubernetes API server and its etcd on loopback, with no nodes and no controllers."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

PATIENCE_SECONDS = 300


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class ApiServer:
    """Runs until `stack` is closed."""

    def __init__(self, stack: ExitStack) -> None:
        self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._stack = stack
        self._servers: list[subprocess.Popen[bytes]] = []
        # Nothing of the user's may point helm or kubectl at another cluster.
        self._environment = {"PATH": os.environ["PATH"], "HOME": str(self.directory)}
        client, peer, port = free_ports(3)
        self.port = port
        token = secrets.token_hex()
        (self.directory / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
        self.run("openssl", "genrsa", "-out", "account.key", "2048")
        self._write_kubeconfig(port, token)
        self.start(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls=http://127.0.0.1:{client}",
            f"--advertise-client-urls=http://127.0.0.1:{client}",
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
            f"--initial-advertise-peer-urls=http://127.0.0.1:{peer}",
            f"--initial-cluster=default=http://127.0.0.1:{peer}",
        )
        self.start(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{client}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            "--cert-dir=certificates",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--service-account-issuer=test",
            "--service-account-key-file=account.key",
            "--service-account-signing-key-file=account.key",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
        self._wait_until_ready()

    def attempt(self, *command: str, text: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            input=text,
            cwd=self.directory,
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )

    def run(self, *command: str, text: str = "") -> str:
        outcome = self.attempt(*command, text=text)
        if outcome.returncode != 0:
            raise AssertionError(f"{command} failed:\n{outcome.stdout}{outcome.stderr}")
        return outcome.stdout

    def _write_kubeconfig(self, port: int, token: str) -> None:
        cluster = {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.directory / ".kube").mkdir(mode=0o700)
        (self.directory / ".kube/config").write_text(json.dumps(config))

    def start(self, *command: str) -> None:
        """Starts a server, which ends with this one."""
        with (self.directory / "log").open("ab") as log:
            server = subprocess.Popen(
                command, cwd=self.directory, env=self._environment, stdout=log, stderr=log
            )
        self._stack.enter_context(server)
        self._stack.callback(server.kill)
        self._servers.append(server)

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.attempt("kubectl", "get", "--raw=/readyz").returncode != 0:
            ended = any(server.poll() is not None for server in self._servers)
            if ended or time.monotonic() > deadline:
                log = (self.directory / "log").read_text()
                raise AssertionError(f"the API server did not start:\n{log[-4000:]}")
            time.sleep(1)

"""What a real Prometheus stores of a page, under the relabelings of a monitor's endpoint."""

import json
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from api_server import PATIENCE_SECONDS, free_ports


def serve(stack: ExitStack, page: str) -> int:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(page.encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever).start()
    stack.callback(server.shutdown)
    return server.server_port


def as_prometheus_spells(relabelings: Any) -> Any:
    return json.loads(json.dumps(relabelings).replace("Label", "_label"))


def scrape(page: str, target: dict[str, str], endpoint: Any, query: str) -> list[dict[str, str]]:
    """The labels of the series that match `query`. `target` has the labels from discovery."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        job = {
            "job_name": "monitor",
            "scrape_interval": "1s",
            "static_configs": [{"targets": [f"127.0.0.1:{serve(stack, page)}"], "labels": target}],
            "relabel_configs": as_prometheus_spells(endpoint["relabelings"]),
            "metric_relabel_configs": as_prometheus_spells(endpoint["metricRelabelings"]),
        }
        (directory / "scrape.yml").write_text(json.dumps({"scrape_configs": [job]}))
        address = f"127.0.0.1:{free_ports(1)[0]}"
        flags = ["--config.file=scrape.yml", "--storage.tsdb.path=data", "--log.level=error"]
        server = stack.enter_context(
            subprocess.Popen(
                ["prometheus", f"--web.listen-address={address}", *flags], cwd=directory
            )
        )
        stack.callback(server.kill)
        ask = ["promtool", "query", "instant", "--format=json", f"http://{address}", query]
        deadline = time.monotonic() + PATIENCE_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            answer = subprocess.run(ask, capture_output=True, text=True, check=False)
            if answer.returncode == 0 and (found := json.loads(answer.stdout)):
                return [series["metric"] for series in found]
            time.sleep(0.5)
        raise AssertionError(f"Prometheus stored nothing for {query}")

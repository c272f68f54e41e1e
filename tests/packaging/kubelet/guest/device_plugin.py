"""Stands in for NVIDIA's device plugin and DRA driver. It offers devices, and prepares nothing."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

PLUGINS = "/var/lib/kubelet/device-plugins"
REGISTRY = "/var/lib/kubelet/plugins_registry"
DRA_DRIVER = "gpu.nvidia.com"


def field(number: int, value: str | bytes) -> bytes:
    """A protobuf field that holds text or a message of under 16 KiB."""
    data = value.encode() if isinstance(value, str) else value
    size = [len(data)] if len(data) < 128 else [len(data) % 128 + 128, len(data) // 128]
    return bytes([number * 8 + 2, *size]) + data


def first_field(message: bytes, number: int) -> bytes:
    """From a message that has only fields like the above, of under 128 bytes."""
    while message[0] // 8 != number:
        message = message[2 + message[1] :]
    return message[2 : 2 + message[1]]


def unary(answer: Callable[[bytes], bytes]) -> object:
    return grpc.unary_unary_rpc_method_handler(lambda request, _: answer(request))


def serve(socket: str, services: dict[str, dict[str, object]]) -> object:
    server = grpc.server(ThreadPoolExecutor(4))
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(*service) for service in services.items()]
    )
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    return server


def offer(resource: str, ids: list[str]) -> object:
    def list_and_watch(_request: bytes, _context: object) -> Iterator[bytes]:
        yield b"".join(field(1, field(1, each) + field(2, "Healthy")) for each in ids)
        threading.Event().wait()

    methods = {
        "GetDevicePluginOptions": unary(lambda _: b""),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": unary(lambda _: field(1, b"")),
    }
    socket = f"{resource}-{time.monotonic_ns()}.sock"
    server = serve(f"{PLUGINS}/{socket}", {"v1beta1.DevicePlugin": methods})
    request = field(1, "v1beta1") + field(2, socket)
    request += field(3, f"nvidia.com/{resource}")
    with grpc.insecure_channel(f"unix:{PLUGINS}/kubelet.sock") as channel:
        channel.unary_unary("/v1beta1.Registration/Register")(request, wait_for_ready=True)
    return server


def offer_by_dra() -> object:
    """Serves one claim a call. A claim is named for its device."""
    Path(REGISTRY).mkdir(exist_ok=True)

    def answer(request: bytes, with_device: bool) -> bytes:
        claim = first_field(request, 1)
        device = field(1, field(2, "node7") + field(3, first_field(claim, 3)))
        return field(1, field(1, first_field(claim, 2)) + field(2, device if with_device else b""))

    info = field(1, "DRAPlugin") + field(2, DRA_DRIVER) + field(4, "v1.DRAPlugin")
    return serve(
        f"{REGISTRY}/{DRA_DRIVER}.sock",
        {
            "pluginregistration.Registration": {
                "GetInfo": unary(lambda _: info),
                "NotifyRegistrationStatus": unary(lambda _: b""),
            },
            "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {
                "NodePrepareResources": unary(lambda request: answer(request, True)),
                "NodeUnprepareResources": unary(lambda request: answer(request, False)),
            },
        },
    )


def kubelet_start() -> int:
    """When the kubelet made its socket, or 0."""
    try:
        return Path(PLUGINS, "kubelet.sock").stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def main() -> None:
    node = json.loads(Path("/check/node.json").read_text())
    gpus = node["gpus"]
    # A server stops, and removes its socket, when nothing refers to it.
    servers: list[object] = []
    known = 0
    while True:
        if (start := kubelet_start()) not in (0, known):
            known = start
            if not servers:
                servers.append(offer_by_dra())
            servers += [
                offer("gpu", gpus[:2]),
                offer("gpu.shared", [f"{gpus[2]}::{replica}" for replica in range(2)]),
                offer("mig-3g.40gb", [node["mig"]]),
            ]
        time.sleep(1)


if __name__ == "__main__":
    main()

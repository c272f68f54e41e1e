"""honest.py LOAD SECONDS: real work that keeps the GPU busy, from the smallest to the largest.

LOAD is tiny (128 x 128 products, replayed as a graph), cached (1024 x 1024 bf16 products, likewise)
or training (a transformer). Its last line is its figures as JSON.
"""

import json
import sys
import time
from collections.abc import Callable

import torch


def products(size: int, dtype: torch.dtype) -> Callable[[], None]:
    matrix = torch.randn(size, size, device="cuda", dtype=dtype)
    result = torch.mm(matrix, matrix)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(2000):
            torch.mm(matrix, matrix, out=result)

    def step() -> None:
        graph.replay()
        assert matrix.shape == result.shape  # The graph needs both tensors to stay alive.

    return step


def training() -> Callable[[], None]:
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).to("cuda", torch.bfloat16)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    batch = torch.randn(128, 512, 1024, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def main() -> None:
    loads: dict[str, Callable[[], Callable[[], None]]] = {
        "tiny": lambda: products(128, torch.float32),
        "cached": lambda: products(1024, torch.bfloat16),
        "training": training,
    }
    step = loads[sys.argv[1]]()
    step()
    start = time.monotonic()
    while time.monotonic() - start < float(sys.argv[2]):
        step()
        torch.cuda.synchronize()
    print(json.dumps({"elapsed": time.monotonic() - start}))


if __name__ == "__main__":
    main()

"""matmul.py ON_MS PERIOD_MS SECONDS: bf16 matrix products for about ON_MS of each period.

Like any job, it starts at once and exits when it is done. Its last line is its figures as JSON.
"""

import json
import sys
import time

import torch

SIZE = 8192


def time_products(matrix: torch.Tensor, count: int) -> float:
    start = torch.cuda.Event(enable_timing=True)
    stop = torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(count):
        torch.mm(matrix, matrix)
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) / 1000


def main() -> None:
    on_ms, period_ms, seconds = map(float, sys.argv[1:])
    matrix = torch.randn(SIZE, SIZE, device="cuda", dtype=torch.bfloat16)
    # The first product is not timed: the GPU idles while the host loads cuBLAS.
    torch.mm(matrix, matrix)
    busy = time_products(matrix, 10)
    count = max(1, round(on_ms / 1000 / (busy / 10)))

    start = time.monotonic()
    due = start
    while time.monotonic() - start < seconds:
        time.sleep(max(0, due - time.monotonic()))
        busy += time_products(matrix, count)
        due += period_ms / 1000
    elapsed = time.monotonic() - start
    free, total = torch.cuda.mem_get_info()
    print(json.dumps({"elapsed": elapsed, "busy": busy, "memory": total - free}))


if __name__ == "__main__":
    main()

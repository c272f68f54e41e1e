"""What nvidia-smi does not tell, straight from NVIDIA's library."""

import ctypes
import time

INSUFFICIENT_SIZE = 7


class Board:
    def __init__(self, uuid: str) -> None:
        self._nvml = ctypes.CDLL("libnvidia-ml.so.1")
        self._handle = ctypes.c_void_p()
        assert self._nvml.nvmlInit_v2() == 0
        assert self._nvml.nvmlDeviceGetHandleByUUID(uuid.encode(), ctypes.byref(self._handle)) == 0

    def joules_of_next_process(self) -> float:
        """The rise of the energy counter from when a process comes until the GPU is empty again."""
        start = self._joules_once(in_use=True)
        return self._joules_once(in_use=False) - start

    def _joules_once(self, in_use: bool) -> float:
        deadline = time.monotonic() + 120
        while self._in_use() != in_use:
            assert time.monotonic() < deadline, "no process came or went"
            time.sleep(0.02)
        value = ctypes.c_ulonglong()
        read = self._nvml.nvmlDeviceGetTotalEnergyConsumption
        assert read(self._handle, ctypes.byref(value)) == 0
        return value.value / 1000

    def _in_use(self) -> bool:
        room = ctypes.c_uint(0)
        result: int = self._nvml.nvmlDeviceGetComputeRunningProcesses_v3(
            self._handle, ctypes.byref(room), None
        )
        assert result in (0, INSUFFICIENT_SIZE)
        return result == INSUFFICIENT_SIZE

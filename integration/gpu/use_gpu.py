"""use_gpu.py MIB: take so much memory of the first visible GPU, and keep the card busy until ended.

It calls the driver's own library, so it needs no CUDA toolkit.
"""

import ctypes
import sys

cuda = ctypes.CDLL("libcuda.so.1")


def call(name: str, *args: object) -> None:
    status = getattr(cuda, name)(*args)
    if status != 0:
        sys.exit(f"{name} failed with CUDA error {status}")


def main() -> None:
    size = ctypes.c_size_t(int(sys.argv[1]) << 20)
    device = ctypes.c_int()
    context = ctypes.c_void_p()
    memory = ctypes.c_uint64()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(memory), size)
    while True:
        call("cuMemsetD8_v2", memory, ctypes.c_ubyte(1), size)
        call("cuCtxSynchronize")


main()

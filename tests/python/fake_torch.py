"""As much of PyTorch as a load to a GPU touches, over the fake driver, which PyTorch cannot use.

Its allocator behaves as PyTorch's may: earlier work on the current stream still writes to the
memory that it hands out.
"""

import ctypes
import sys
from ctypes import byref, c_size_t, c_void_p
from types import SimpleNamespace

import lazytensor
import numpy as np
from lazytensor import _native

driver = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    assert getattr(driver, name)(*arguments) == 0, name


def new_stream():
    stream = c_void_p()
    call("cuStreamCreate", byref(stream), 1)
    return stream.value


def registrations():
    """The fourth field of struct fake_cuda."""
    return (ctypes.c_long * 4).in_dll(driver, "fake_cuda")[3]


class Tensor:
    is_meta = is_quantized = is_nested = False
    layout = __torch_dispatch__ = None

    def __init__(self, capsule):
        self.handle = _native.from_capsule(capsule)

    def detach(self):
        return self

    def __dlpack__(self):
        return self.handle.capsule(False, False)

    is_conj = is_neg = is_inference = lambda self: False

    def place(self):
        return c_void_p(self.handle.address), c_size_t(self.handle.nbytes)

    def fill_(self, byte):
        """Only queues it. The fake runs work as late as it may."""
        address, size = self.place()
        if size:
            call("cuMemsetD8Async", address, byte, size, c_void_p(cuda.stream))
        return self

    def copy_(self, other):
        to, size = self.place()
        call("cuMemcpyDtoDAsync_v2", to, other.place()[0], size, c_void_p(cuda.stream))
        return self

    def numpy(self):
        call("cuStreamSynchronize", c_void_p(cuda.stream))
        return lazytensor.Tensor(self.handle).load()


def empty(shape, dtype, device):
    tensors = lazytensor.load({"x": np.zeros(shape, dtype)}, None, device)
    return Tensor(tensors["x"].__dlpack__()).fill_(0xDD)


context = c_void_p()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", byref(context), 0)
call("cuCtxPushCurrent_v2", context)

strided = None
uint8, int64, float16, float32 = np.uint8, np.int64, np.float16, np.float32
_C = SimpleNamespace(_from_dlpack=Tensor)
utils = SimpleNamespace(dlpack=SimpleNamespace(to_dlpack=Tensor.__dlpack__))
autograd = SimpleNamespace(graph=SimpleNamespace(increment_version=id))
cuda = SimpleNamespace(
    stream=new_stream(),
    init=lambda: None,
    is_initialized=lambda: True,
    current_device=lambda: 0,
    current_stream=lambda index: SimpleNamespace(cuda_stream=cuda.stream),
)
sys.modules["torch"] = sys.modules[__name__]

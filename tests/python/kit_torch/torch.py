"""fake_torch, with what the GPU kit also asks of PyTorch, under the name that the kit imports."""

from ctypes import c_void_p

import fake_torch  # which takes this module's place
import lazytensor
import numpy as np

Tensor, cuda = fake_torch.Tensor, fake_torch.cuda


def empty(shape, dtype, device):
    cast = dtype if dtype == "BF16" else None  # which numpy lacks
    zeros = np.zeros(shape, np.float32 if cast else dtype)
    return Tensor(lazytensor.load({"x": zeros}, None, device, cast)["x"].__dlpack__())


def raw_bytes(tensor):
    return lazytensor.Tensor(tensor.handle).load().tobytes()


def synchronize():
    fake_torch.call("cuStreamSynchronize", c_void_p(cuda.stream))


fake_torch.__version__ = "a stand-in"
fake_torch.bfloat16 = "BF16"
fake_torch.empty = empty
fake_torch.zeros = lambda size, device: empty(size, np.float32, device)
fake_torch.equal = lambda a, b: raw_bytes(a) == raw_bytes(b)
Tensor.cpu = lambda self: synchronize() or self
Tensor.nbytes = property(lambda self: self.handle.nbytes)
cuda.is_available = lambda: True
cuda.synchronize = synchronize

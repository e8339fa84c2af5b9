"""GPUs, on the fake driver. Each test has an interpreter of its own, in which that can be found."""

import textwrap

import pytest

START = """
import lazytensor, numpy as np, safetensors.numpy
from arrays import model, same
MODEL = model()
safetensors.numpy.save_file(MODEL, "m.safetensors")
"""


@pytest.fixture
def on_gpu(python):
    return lambda script: python(START + textwrap.dedent(script), fake_gpu=True)


def test_tensors_of_no_framework(on_gpu):
    on_gpu("""
        import pytest
        tensors = lazytensor.load("m.safetensors", None, "cuda:1")
        weight = tensors["weight"]
        assert (weight.device, weight.__dlpack_device__()) == ("cuda:1", (2, 1))
        same({name: tensor.load() for name, tensor in tensors.items()}, MODEL)
        same(np.from_dlpack(weight[3:], device="cpu"), MODEL["weight"][3:])
        with pytest.raises(TypeError, match="cuda:1"):
            np.asarray(weight)
        with pytest.raises(BufferError):
            np.from_dlpack(weight, device="cpu", copy=False)

        class Foreign:
            __dlpack_device__ = weight.__dlpack_device__
            def __dlpack__(self, stream, max_version):
                assert stream == 1
                return weight.__dlpack__(stream=stream, max_version=max_version)

        bias = lazytensor.open("m.safetensors")["bias"].load(None, 0)
        sources = {"w": -MODEL["weight"], "b": -MODEL["bias"]}
        lazytensor.load_into(sources, {"w": Foreign(), "b": bias})
        same(bias.load(), sources["b"])
        lazytensor.save({"w": Foreign()}, "w.npz")
        same(np.load("w.npz")["w"], sources["w"])
        same(lazytensor.load("m.safetensors", "numpy", "pinned"), MODEL)
        with pytest.raises(OSError, match="cuda:60"):
            lazytensor.load("m.safetensors", None, 60)
    """)


def test_statistics_appends_and_rows_follow_torchs_current_stream(on_gpu):
    on_gpu("""
        import fake_torch as torch, pytest
        weight = lazytensor.load("m.safetensors", "torch", "cuda")["weight"]
        torch.cuda.stream = torch.new_stream()
        found = lazytensor.stats(weight.fill_(0))
        assert found.zeros == found.count == 1200
        lazytensor.load_into("m.safetensors", {"weight": weight})
        with lazytensor.Appender("a.npy", "f32", 40) as out:
            out.append(weight.fill_(0))
        same(np.load("a.npy"), np.zeros((30, 40), np.float32))

        lazy = lazytensor.open("m.safetensors")["weight"]
        same(lazy.load(None, "pinned")[[7, 2]], MODEL["weight"][[7, 2]])
        with pytest.raises(IndexError, match="cuda:0"):
            lazy.load(None, "cuda")[[7, 2]]
    """)


def test_loads_and_saves_follow_torchs_current_stream(on_gpu):
    on_gpu("""
        import fake_torch as torch, pytest
        tensors = lazytensor.load("m.safetensors", "torch", "cuda")
        same({name: tensor.numpy() for name, tensor in tensors.items()}, MODEL)

        torch.cuda.stream = torch.new_stream()
        weight = tensors["weight"].fill_(1)
        lazytensor.load_into("m.safetensors", {"weight": weight})
        same(weight.numpy(), MODEL["weight"])

        lazytensor.save_async({"w": weight.fill_(2)}, "w.npy").result()
        assert set(np.load("w.npy").tobytes()) == {2}
        assert set(lazytensor.Dataset({"w": weight.fill_(3)})[5]["w"].tobytes()) == {3}

        bias = lazytensor.open("m.safetensors")["bias"]
        tied = lazytensor.load({"a": bias, "b": bias}, "torch", 0)
        assert tied["a"] is tied["b"]

        torch.empty = lambda *_, **__: 1 / 0
        with pytest.raises(ZeroDivisionError):
            lazytensor.load("m.safetensors", "torch", "cuda")
    """)


def test_a_batch_is_kept_for_the_work_that_is_queued_on_it(on_gpu):
    on_gpu("""
        import fake_torch as torch
        rows = np.arange(200 * 8).reshape(200, 8)
        options = {"device": "cuda", "framework": "torch", "depth": 2}
        streams = [torch.new_stream() for _ in range(3)]
        following = lazytensor.Loader({"x": rows}, 2, **options)
        told = lazytensor.Loader({"x": rows}, 2, stream=streams[2], **options)
        for stream, loader in zip(streams, [following, following, told]):
            if loader is following:
                torch.cuda.stream = stream
            batches = iter(loader)
            torch.cuda.stream = stream
            copies = [torch.empty((2, 8), torch.int64, "cuda") for _ in range(100)]
            for copy, batch in zip(copies, batches, strict=True):
                copy.copy_(batch["x"])
            same(np.concatenate([copy.numpy() for copy in copies]), rows)
    """)


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_a_pinned_batch_is_kept_for_a_copy_on_any_stream(on_gpu, framework):
    on_gpu(f"""
        import fake_torch as torch
        from ctypes import c_void_p
        rows = np.arange(200 * 8).reshape(200, 8)
        copies = [torch.empty((2, 8), torch.int64, "cuda") for _ in range(100)]
        torch.call("cuCtxSynchronize")
        side = c_void_p(torch.new_stream())
        options = {{"device": "pinned", "framework": {framework!r}, "depth": 2}}
        loader = lazytensor.Loader({{"x": rows}}, 2, **options)
        for copy, batch in zip(copies, loader, strict=True):
            x = batch["x"]
            address = x.ctypes.data if isinstance(x, np.ndarray) else x.handle.address
            to, size = copy.place()
            torch.call("cuMemcpyHtoDAsync_v2", to, c_void_p(address), size, side)
        torch.call("cuStreamSynchronize", side)
        same(np.concatenate([copy.numpy() for copy in copies]), rows)
    """)


def test_prepare_leaves_a_load_nothing_to_pin(on_gpu):
    on_gpu("""
        import fake_torch as torch, pytest
        lazytensor.prepare("cuda")
        before = torch.registrations()
        same(lazytensor.load("m.safetensors", None, 0)["weight"].load(), MODEL["weight"])
        assert torch.registrations() == before > 0
        lazytensor.prepare("cpu")
        with pytest.raises(OSError, match="cuda:60"):
            lazytensor.prepare(60)
        with pytest.raises(ValueError, match="per-thread"):
            lazytensor.Loader({"x": MODEL["weight"]}, 2, device="pinned", stream=2)
    """)


def test_torchs_tensors_are_allocated_while_earlier_ones_are_read(on_gpu):
    on_gpu("""
        import fake_torch as torch, time
        arrays = {f"t{i}": np.full(5 << 20, i + 1, np.uint8) for i in range(4)}
        safetensors.numpy.save_file(arrays, "large.safetensors")
        made, empty = [], torch.empty

        def watch(*arguments, **options):
            deadline = time.monotonic() + 30
            while len(made) == 3 and made[0].numpy()[-1] != 1:
                assert time.monotonic() < deadline
            made.append(empty(*arguments, **options))
            return made[-1]

        torch.empty = watch
        tensors = lazytensor.load("large.safetensors", "torch", "cuda")
        same({name: tensor.numpy() for name, tensor in tensors.items()}, arrays)
    """)

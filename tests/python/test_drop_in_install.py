"""lazytensor.safetensors.install(). It lasts, so each test has an interpreter of its own."""

import importlib.util
from pathlib import Path

import pytest

LIBRARY = """
import safetensors.numpy
from safetensors import SafetensorError, safe_open as renamed
from safetensors.numpy import load_file, save_file
"""


def test_the_backend_is_followed_once_installed(python, torch):
    python("""
        import torch, lazytensor.safetensors as ours
        from pathlib import Path

        def is_mapped():
            # An open file may have a mapping with no access, by which its residency is asked.
            lines = Path("/proc/self/maps").read_text().splitlines()
            return any(line.endswith(str(Path("m").absolute())) and " r" in line for line in lines)

        want = torch.rand(1024, 1024)
        ours.save_file({"w": want}, "m")
        held = [ours.load_file("m"), ours.safe_open("m", "pt").get_tensor("w")]
        ours.install()
        held += [ours.load_file("m", backend="pread"), ours.numpy.load_file("m")]
        assert not is_mapped()

        file = ours.safe_open("m", "pt")
        for read in (lambda: ours.load_file("m")["w"], lambda: file.get_slice("w")[...]):
            tensor = read()
            assert is_mapped() and torch.equal(tensor, want)
            tensor.zero_()
            assert torch.equal(read(), want)
            del tensor
            assert not is_mapped()
        assert torch.equal(file.get_slice("w")[:, 3:700], want[:, 3:700])
        assert torch.equal(ours.torch.load(Path("m").read_bytes())["w"], want)

        tensors = ours.load_file("m")
        ours.save_file({"w": tensors["w"][:2]}, "m")
        assert torch.equal(tensors["w"], want)
    """)


@pytest.mark.parametrize("when", ["before", "after", "absent"])
def test_a_library_gets_our_calls_whenever_it_was_imported(python, when):
    Path("library.py").write_text(LIBRARY)
    python(f"""
        import importlib.util, pickle, sys, numpy as np, pytest
        import lazytensor.safetensors as ours
        assert "safetensors" not in sys.modules
        if {when == "before"}:
            import library
        if {when == "absent"}:
            sys.modules["safetensors"] = None

        lazy = importlib.util.spec_from_file_location("lazy", "not there.py")
        lazy.loader = importlib.util.LazyLoader(lazy.loader)
        sys.modules["lazy"] = importlib.util.module_from_spec(lazy)
        lazy.loader.exec_module(sys.modules["lazy"])

        ours.install()
        ours.install()
        del sys.modules["lazy"]
        import library, safetensors
        assert "torch" not in sys.modules
        assert library.renamed is safetensors.safe_open is ours.safe_open
        assert library.save_file is library.safetensors.numpy.save_file is ours.numpy.save_file
        assert importlib.util.find_spec("safetensors.numpy") and safetensors.__version__

        grid = np.arange(6).reshape(2, 3)
        library.save_file({{"x": grid.T}}, "m")
        assert library.load_file("m")["x"].tolist() == grid.T.tolist()
        with pytest.raises(library.SafetensorError) as caught:
            library.renamed("library.py", "np")
        assert type(pickle.loads(pickle.dumps(caught.value))) is ours.SafetensorError

        if {when == "absent"}:
            with pytest.raises(ours.SafetensorError, match="needs the safetensors package"):
                library.renamed("m", "flax")
        else:
            assert library.renamed("m", "flax").keys() == ["x"]
            assert safetensors.numpy._getdtype("F32") is np.float32
    """)


@pytest.mark.plain_build
def test_hugging_faces_libraries_save_and_load_through_it(python):
    for name in ("torch", "transformers", "accelerate", "peft", "diffusers"):
        if not importlib.util.find_spec(name):
            pytest.skip(f"{name} is not installed")
    # The two orders share the slowest imports, by a fork.
    python("""
        import os, sys
        os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1")
        # These are installed for other tests, and peft would want more packages for them.
        sys.modules.update(dict.fromkeys(["awq", "gptqmodel", "torchao"]))
        import lazytensor, torch._dynamo, torch.distributed.tensor
        assert "safetensors" not in sys.modules
        child = os.fork()
        if child:
            assert os.waitpid(child, 0)[1] == 0
            import accelerate, peft, transformers.modeling_utils
            from diffusers import UNet2DModel
        os.mkdir(folder := "before" if child else "after")
        os.chdir(folder)
        lazytensor.safetensors.install()
        import installed_libraries
        installed_libraries.check_all()
    """)

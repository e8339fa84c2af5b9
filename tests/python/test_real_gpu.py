"""PyTorch on a real GPU."""

import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from arrays import model, same
from lazytensor.safetensors import load_file
from lazytensor.safetensors import torch as drop_in

MODEL = model()
PATH = "m.safetensors"


@pytest.fixture(autouse=True)
def side_stream(torch, in_own_folder):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    safetensors.numpy.save_file(MODEL, PATH)
    with torch.cuda.stream(torch.cuda.Stream()):
        yield


def dawdle(torch):
    torch.cuda._sleep(200_000_000)


def test_a_load_waits_for_the_last_user_of_its_memory(torch):
    earlier = [
        torch.empty(array.nbytes, dtype=torch.uint8, device="cuda") for array in MODEL.values()
    ]
    dawdle(torch)
    while earlier:
        earlier.pop().fill_(0xDD)
    before = torch.cuda.memory_allocated()
    tensors = lazytensor.load(PATH, "torch", "cuda")
    assert torch.cuda.memory_allocated() >= before + MODEL["weight"].nbytes
    same(tensors, MODEL)
    same(load_file(PATH, device=0), MODEL)


def test_statistics_and_appends_come_after_queued_work(torch):
    rows = torch.zeros(30, 40, device="cuda")
    dawdle(torch)
    assert lazytensor.stats(rows.fill_(2)).mean == 2
    with lazytensor.Appender("a.npy", "f32", 40) as out:
        dawdle(torch)
        out.append(rows.fill_(3))
    same(np.load("a.npy"), np.full((30, 40), 3, np.float32))


def test_load_into_and_save_come_after_queued_work(torch):
    weight = torch.empty(40, 30, dtype=torch.float64, device="cuda").T
    dawdle(torch)
    lazytensor.load_into(PATH, {"weight": weight.fill_(1)})
    same(weight, MODEL["weight"].astype("f8"))
    dawdle(torch)
    future = lazytensor.save_async(weight.fill_(2), "w.npy")
    weight.fill_(3)
    future.result()
    same(np.load("w.npy"), np.full((30, 40), 2.0))


def test_dlpack_shares_gpu_memory(torch):
    tensor = lazytensor.open(PATH)["weight"].load(None, "cuda")
    torch.from_dlpack(tensor).neg_()
    torch.cuda.current_stream().synchronize()
    same(tensor.load(), -MODEL["weight"])


@pytest.mark.parametrize("device", ["cuda", "pinned"])
def test_a_batch_is_kept_for_the_work_that_is_queued_on_it(torch, device):
    rows = np.arange(1000 * 8).reshape(1000, 8)
    loader = lazytensor.Loader({"x": rows}, 2, device=device, framework="torch", depth=2)
    dawdle(torch)
    same(torch.cat([batch["x"].to("cuda", non_blocking=True, copy=True) for batch in loader]), rows)


@pytest.mark.parametrize("device", ["cuda", "pinned"])
def test_a_batch_is_kept_for_work_on_another_stream(torch, device):
    rows = np.arange(1000 * 8, dtype=np.uint16).reshape(1000, 8)
    field = lazytensor.Field(rows, dtype="i64")
    loader = lazytensor.Loader({"x": field}, 2, device=device, framework="torch", depth=2)
    other, copies = torch.cuda.Stream(), []
    with torch.cuda.stream(other):
        dawdle(torch)
    for batch in loader:
        with torch.cuda.stream(other):
            copies.append(batch["x"].to("cuda", non_blocking=True, copy=True))
    other.synchronize()
    same(torch.cat(copies), rows.astype(np.int64))


def test_a_dropped_pinned_tensor_outlasts_its_copy(torch):
    weight = lazytensor.load(PATH, "torch", "pinned")["weight"]
    dawdle(torch)
    copy = weight.to("cuda", non_blocking=True)
    del weight
    assert not torch.cuda.current_stream().query()
    same(copy, MODEL["weight"])


def test_a_streamed_group_is_kept_for_the_work_that_is_queued_on_it(torch):
    arrays = {f"h.{i}.w": np.full(1 << 18, i, np.int32) for i in range(8)}
    safetensors.numpy.save_file(arrays, "layers.safetensors")
    streamer = lazytensor.Streamer("layers.safetensors", "3MiB", framework="torch", device="cuda")
    copies = {}
    with torch.cuda.stream(torch.cuda.Stream()):
        dawdle(torch)
        for group in streamer.order:
            with streamer.acquire(group) as weights:
                copies |= {name: tensor.clone() for name, tensor in weights.items()}
    torch.cuda.synchronize()
    same(copies, arrays)


def test_a_module_runs_in_a_budget(torch):
    def make():
        layers = [torch.nn.Linear(512, 512) for _ in range(16)]
        return torch.nn.Sequential(torch.nn.Embedding(8192, 512), *layers)

    whole = make().cuda()
    lazytensor.save(whole.state_dict(), "net.safetensors")
    with torch.device("meta"):
        module = make()
    budget = lazytensor.stream_into("net.safetensors", module, "8MiB", device="cuda")
    ids = torch.randint(8192, (4, 9), device="cuda")
    with torch.no_grad():
        for _ in range(8):
            dawdle(torch)
            assert torch.equal(module(ids), whole(ids))
            # Out of turn, until the order has been learned anew.
            for index in range(16, 0, -1):
                assert torch.equal(module[index].weight, whole[index].weight)
    assert budget.stats().bytes_peak <= 8 << 20


def test_many_small_tensors_share_copies(torch):
    arrays = {f"t{i:05}": np.full(256 << i % 7, i, np.int32) for i in range(5000)}
    safetensors.numpy.save_file(arrays, "many.safetensors")
    lazytensor.prepare("cuda")
    same(lazytensor.load("many.safetensors", "torch", "cuda"), arrays)


def test_iterate_while_the_stream_is_busy(torch):
    copies = {}
    for name, tensor in lazytensor.iterate(PATH, "torch", "cuda", ahead_bytes=1):
        dawdle(torch)
        copies[name] = tensor.clone()
    same(copies, MODEL)


@pytest.mark.parametrize("budget", [None, "1MB"])
def test_from_pretrained(torch, budget):
    pytest.importorskip("accelerate")
    transformers = pytest.importorskip("transformers")
    from lazytensor.transformers import from_pretrained

    sizes = {"vocab_size": 256, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 3}
    config = transformers.MixtralConfig(num_attention_heads=4, num_key_value_heads=2, **sizes)
    auto = transformers.AutoModelForCausalLM
    auto.from_config(config).save_pretrained("model")
    options = {"device_map": "cuda", "dtype": torch.bfloat16}
    ours = from_pretrained(auto, "model", budget=budget, **options)
    prompt = torch.tensor([[5, 6, 7]], device="cuda")
    with torch.no_grad():
        assert torch.equal(ours(prompt)[0], auto.from_pretrained("model", **options)(prompt)[0])


def test_the_drop_in_saves_from_every_gpu_and_loads_a_model(torch):
    gpus = torch.cuda.device_count()
    tensors = {f"t{i}": torch.rand(300, 70, device=f"cuda:{i % gpus}").T for i in range(gpus + 1)}
    want = safetensors.numpy.save(
        {name: t.contiguous().cpu().numpy() for name, t in tensors.items()}
    )
    assert drop_in.save(tensors) == want
    saved, net = torch.nn.Linear(9, 5).cuda(), torch.nn.Linear(9, 5).cuda()
    drop_in.save_model(saved, "net.safetensors")
    assert drop_in.load_model(net, "net.safetensors", device=0) == (set(), [])
    same(net.state_dict(), saved.state_dict())


def test_a_sharded_model_is_filled_saved_and_resumed(torch, monkeypatch, tmp_path):
    import torch.distributed as dist
    import torch.distributed.checkpoint as dcp
    from torch.distributed.fsdp import fully_shard

    def new_run():
        model = fully_shard(torch.nn.Linear(2048, 1000, device="meta"))
        return {"model": model, "optimizer": torch.optim.Adam(model.parameters())}

    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        monkeypatch.setenv(name, "lo")
    dist.init_process_group("nccl", f"file://{tmp_path}/ranks", rank=0, world_size=1)
    try:
        lazytensor.save(first := torch.nn.Linear(2048, 1000), "first/")
        run, resumed = new_run(), new_run()
        lazytensor.load_into("first", run["model"])
        weight = run["model"].weight
        assert torch.equal(weight.to_local().cpu(), first.weight)
        run["model"](torch.ones(2048, device="cuda")).sum().backward()
        dawdle(torch)
        run["optimizer"].step()
        lazytensor.save(run, "c")
        lazytensor.save_async(run, "background").result()

        lazytensor.load_into("c", resumed)
        moment = resumed["optimizer"].state[resumed["model"].weight]["exp_avg"].to_local()
        assert moment.is_cuda
        assert torch.equal(moment, run["optimizer"].state[weight]["exp_avg"].to_local())
        for reader in (lazytensor.dcp.Reader("background"), dcp.FileSystemReader("c")):
            dawdle(torch)
            found = torch.zeros_like(weight)
            dcp.load({"model": {"weight": found}}, storage_reader=reader)
            assert torch.equal(found.to_local(), weight.to_local())
    finally:
        dist.destroy_process_group()

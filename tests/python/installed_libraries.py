"""Saves and loads tiny models by Hugging Face's libraries, for after install() has been called."""

import contextlib
import os
from pathlib import Path

import pytest
import torch
from arrays import same
from lazytensor import _native
from safetensors import _safetensors_rust as original

TOKENS = torch.tensor([[1, 5, 9, 2]])


@contextlib.contextmanager
def through_us(call, folder):
    """Each safetensors file in the folder must pass through that call of our extension."""
    real, paths = getattr(_native, call), set()

    def spy(path, *arguments, **options):
        paths.add(Path(os.fsdecode(path)).resolve())
        return real(path, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_native, call, spy)
        yield
    files = {path.resolve() for path in Path(folder).rglob("*.safetensors")}
    assert files and files <= paths, (call, files, paths)


def stored(folder):
    """As safetensors itself reads it."""
    files = [original.safe_open(path, "pt") for path in Path(folder).glob("*.safetensors")]
    return {name: tensor for file in files for name, tensor in file.get_tensors().items()}


def llama(seed):
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=32, num_hidden_layers=2, tie_word_embeddings=True, **sizes)
    return LlamaForCausalLM(config).eval()


def with_transformers():
    import safetensors

    model = llama(0)
    with through_us("save", "llama"):
        model.save_pretrained("llama", max_shard_size="8KB")
    assert len(list(Path("llama").glob("*.safetensors"))) > 1
    same(stored("llama"), {k: t for k, t in model.state_dict().items() if k != "lm_head.weight"})

    on_disk = {
        f"model.{part}": "cpu" for part in ("embed_tokens", "layers.0", "norm", "rotary_emb")
    }
    on_disk |= {"model.layers.1": "disk", "lm_head": "cpu"}
    for options in ({}, {"device_map": on_disk, "offload_folder": "offload"}):
        with through_us("open", "llama"):
            loaded = type(model).from_pretrained("llama", **options)
        same(loaded(TOKENS).logits, model(TOKENS).logits)
        assert loaded.lm_head.weight is loaded.model.embed_tokens.weight

    model.save_pretrained("cut")
    os.truncate("cut/model.safetensors", 5000)
    with pytest.raises(safetensors.SafetensorError, match=r"cut/model\.safetensors: truncated"):
        type(model).from_pretrained("cut")


def with_accelerate():
    import accelerate

    accelerator = accelerate.Accelerator(cpu=True)
    model, want = accelerator.prepare(llama(0)), llama(0).state_dict()
    with through_us("save", "state"):
        accelerator.save_state("state")
    model.load_state_dict(llama(1).state_dict())
    with through_us("open", "state"):
        accelerator.load_state("state")
    same(model.state_dict(), want)

    with through_us("save", "shards"):
        accelerator.save_model(model, "shards", max_shard_size="8KB")
    with accelerate.init_empty_weights():
        other = llama(2)
    other.tie_weights()
    with through_us("open", "shards"):
        accelerate.load_checkpoint_and_dispatch(other, "shards", device_map={"": "cpu"})
    same(other.state_dict(), want)


def with_peft():
    import peft

    config = peft.LoraConfig(r=2, target_modules=["q_proj"], init_lora_weights=False)
    model = peft.get_peft_model(llama(0), config).eval()
    with through_us("save", "adapter"):
        model.save_pretrained("adapter")
    same(stored("adapter"), peft.get_peft_model_state_dict(model))
    with through_us("open", "adapter"):
        loaded = peft.PeftModel.from_pretrained(llama(0), "adapter")
    same(loaded(TOKENS).logits, model(TOKENS).logits)
    assert not torch.equal(loaded(TOKENS).logits, llama(0)(TOKENS).logits)


def with_diffusers():
    from diffusers import UNet2DModel

    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
    model = UNet2DModel(8, block_out_channels=[8], norm_num_groups=4, **blocks).eval()
    # safetensors refuses the strides of these weights.
    model.to(memory_format=torch.channels_last)
    with through_us("save", "unet"):
        model.save_pretrained("unet")
    same(stored("unet"), model.state_dict())
    with through_us("open", "unet"):
        loaded = UNet2DModel.from_pretrained("unet")
    image = torch.rand(1, 3, 8, 8)
    loaded.to(memory_format=torch.channels_last)
    same(loaded(image, 3).sample, model(image, 3).sample)


def check_all():
    with_transformers()
    with_accelerate()
    with_peft()
    with_diffusers()

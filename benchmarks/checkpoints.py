"""Checkpoints with random weights, in the layout and sizes of published ones."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import torch
from safetensors.torch import save_file

from benchmarks import CHECKOUT

Tensors = Iterator[tuple[str, torch.Tensor]]


@dataclass(frozen=True)
class Shape:
    family: str
    width: int
    layers: int
    heads: int
    k: int = 6  # of a Nucleotide Transformer's tokens
    group: int = 1  # of a decoder: query heads that share one head of keys and values


SHAPES = {
    "nt-v2-tiny": Shape("nt-v2", 64, 2, 2),
    "nt-v2-50m": Shape("nt-v2", 512, 12, 16),
    "nt-v2-500m": Shape("nt-v2", 1024, 29, 16),
    "esm2-tiny": Shape("esm2", 48, 2, 2),
    "esm2-35m": Shape("esm2", 480, 12, 20),
    "genomeocean-100m": Shape("mistral", 768, 12, 8),
}
_PROTEIN = ["<cls>", "<pad>", "<eos>", "<unk>", *"LAGVSERTIDPKQNFYMHWCXBUZO.-", "<null_1>", "<mask>"]
_ESM = {
    "position_embedding_type": "rotary",
    "emb_layer_norm_before": False,
    "pad_token_id": 1,
    "token_dropout": True,
}
_CONFIGS: dict[str, dict[str, object]] = {
    "nt-v2": _ESM | {"add_bias_fnn": False, "token_dropout": False, "max_position_embeddings": 2050},
    "nt-v1": _ESM
    | {"model_type": "esm", "position_embedding_type": "absolute", "max_position_embeddings": 1002},
    "esm2": _ESM | {"model_type": "esm", "layer_norm_eps": 1e-5, "max_position_embeddings": 1026},
    "dnabert-2": {"model_type": "bert", "type_vocab_size": 2, "vocab_size": 4096},
    "mistral": {
        "model_type": "mistral",
        "vocab_size": 4096,
        "max_position_embeddings": 32_768,
        "rms_norm_eps": 1e-5,
        "rope_theta": 1e6,
        "sliding_window": None,
        "pad_token_id": 3,
    },
}


def write_checkpoint(folder: Path, shape: Shape, seed: int = 0) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "hidden_size": shape.width,
        "intermediate_size": 4 * shape.width,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "layer_norm_eps": 1e-12,
        **_CONFIGS[shape.family],
    }
    rng = torch.Generator().manual_seed(seed)
    if shape.family in ("dnabert-2", "mistral"):
        shutil.copy(CHECKOUT / "tests/data/golden/dnabert-2/model/tokenizer.json", folder)
    if shape.family == "mistral":
        config["num_key_value_heads"] = shape.heads // shape.group
        tensors = {f"model.{name}": tensor for name, tensor in _mistral_tensors(shape, rng)}
    elif shape.family == "dnabert-2":
        tensors = {f"bert.{name}": tensor for name, tensor in _mosaic_tensors(shape, rng)}
    else:
        kmers = map("".join, product("ATCG", repeat=shape.k))
        dna = ["<unk>", "<pad>", "<mask>", "<cls>", "<eos>", "<bos>", *kmers, *"ATCGN"]
        vocabulary = _PROTEIN if shape.family == "esm2" else dna
        config |= {"vocab_size": len(vocabulary), "mask_token_id": vocabulary.index("<mask>")}
        (folder / "vocab.txt").write_text("\n".join(vocabulary))
        tokenizer = {
            "tokenizer_class": "EsmTokenizer",
            "eos_token": "<eos>" if shape.family == "esm2" else None,
        }
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
        tensors = {f"esm.{name}": tensor for name, tensor in _esm_tensors(shape, len(vocabulary), rng)}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(tensors, folder / "model.safetensors")
    return folder


def _layer(rng: torch.Generator, name: str, *size: int, bias: bool = True) -> Tensors:
    noise = torch.randn(size, generator=rng)
    yield f"{name}.weight", noise / size[1] ** 0.5 if len(size) == 2 else 1 + noise / 10
    if bias:
        yield f"{name}.bias", torch.randn(size[0], generator=rng) / 10


def _esm_tensors(shape: Shape, words: int, rng: torch.Generator) -> Tensors:
    width, gated, size = shape.width, shape.family == "nt-v2", shape.width // shape.heads
    yield "embeddings.word_embeddings.weight", torch.randn(words, width, generator=rng)
    if shape.family == "nt-v1":
        yield "embeddings.position_embeddings.weight", torch.randn(1002, width, generator=rng) / 3
    for at in (f"encoder.layer.{index}" for index in range(shape.layers)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            yield from _layer(rng, f"{at}.attention.{name}", width, width)
        if shape.family != "nt-v1":
            yield f"{at}.attention.self.rotary_embeddings.inv_freq", 1e4 ** -(torch.arange(0, size, 2) / size)
        yield from _layer(rng, f"{at}.attention.LayerNorm", width)
        yield from _layer(rng, f"{at}.LayerNorm", width)
        yield from _layer(rng, f"{at}.intermediate.dense", (8 if gated else 4) * width, width, bias=not gated)
        yield from _layer(rng, f"{at}.output.dense", width, 4 * width, bias=not gated)
    yield from _layer(rng, "encoder.emb_layer_norm_after", width)


def _mosaic_tensors(shape: Shape, rng: torch.Generator) -> Tensors:
    width = shape.width
    yield "embeddings.word_embeddings.weight", torch.randn(4096, width, generator=rng)
    yield "embeddings.token_type_embeddings.weight", torch.randn(2, width, generator=rng) / 10
    yield from _layer(rng, "embeddings.LayerNorm", width)
    for at in (f"encoder.layer.{index}" for index in range(shape.layers)):
        yield from _layer(rng, f"{at}.attention.self.Wqkv", 3 * width, width)
        yield from _layer(rng, f"{at}.attention.output.dense", width, width)
        yield from _layer(rng, f"{at}.attention.output.LayerNorm", width)
        yield from _layer(rng, f"{at}.mlp.gated_layers", 8 * width, width, bias=False)
        yield from _layer(rng, f"{at}.mlp.wo", width, 4 * width)
        yield from _layer(rng, f"{at}.mlp.layernorm", width)


def _mistral_tensors(shape: Shape, rng: torch.Generator) -> Tensors:
    width, shared = shape.width, shape.width // shape.group
    sizes = {"input_layernorm": [width], "post_attention_layernorm": [width]}
    sizes |= {f"self_attn.{part}_proj": [width if part in "qo" else shared, width] for part in "qkvo"}
    sizes |= {f"mlp.{part}_proj": [4 * width, width] for part in ("gate", "up")}
    sizes["mlp.down_proj"] = [width, 4 * width]
    yield "embed_tokens.weight", torch.randn(4096, width, generator=rng)
    for index, name in product(range(shape.layers), sizes):
        yield from _layer(rng, f"layers.{index}.{name}", *sizes[name], bias=False)
    yield from _layer(rng, "norm", width, bias=False)

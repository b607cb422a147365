"""Checkpoints with random weights, in the layout and sizes of published ones."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import torch
from safetensors.torch import save_file


@dataclass(frozen=True)
class Shape:
    width: int
    layers: int
    heads: int
    k: int | None = 6  # None: a protein model


SHAPES = {
    "nt-v2-tiny": Shape(64, 2, 2),
    "nt-v2-50m": Shape(512, 12, 16),
    "nt-v2-500m": Shape(1024, 29, 16),
    "esm2-tiny": Shape(48, 2, 2, k=None),
    "esm2-35m": Shape(480, 12, 20, k=None),
}


def write_checkpoint(folder: Path, shape: Shape, seed: int = 0) -> Path:
    family: dict[str, object]
    if shape.k:
        words = ["".join(bases) for bases in product("ATCG", repeat=shape.k)]
        vocabulary = ["<unk>", "<pad>", "<mask>", "<cls>", "<eos>", "<bos>", *words, *"ATCGN"]
        family = {
            "add_bias_fnn": False,
            "token_dropout": False,
            "layer_norm_eps": 1e-12,
            "max_position_embeddings": 2050,
        }
    else:
        vocabulary = [
            "<cls>",
            "<pad>",
            "<eos>",
            "<unk>",
            *"LAGVSERTIDPKQNFYMHWCXBUZO.-",
            "<null_1>",
            "<mask>",
        ]
        family = {
            "model_type": "esm",
            "token_dropout": True,
            "layer_norm_eps": 1e-5,
            "max_position_embeddings": 1026,
        }
    config = family | {
        "hidden_size": shape.width,
        "intermediate_size": 4 * shape.width,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "position_embedding_type": "rotary",
        "emb_layer_norm_before": False,
        "vocab_size": len(vocabulary),
        "pad_token_id": 1,
        "mask_token_id": vocabulary.index("<mask>"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    tokenizer = {"tokenizer_class": "EsmTokenizer", "eos_token": None if shape.k else "<eos>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    save_file(
        dict(_tensors(shape, len(vocabulary), torch.Generator().manual_seed(seed))),
        folder / "model.safetensors",
    )
    return folder


def _tensors(shape: Shape, words: int, rng: torch.Generator) -> Iterator[tuple[str, torch.Tensor]]:
    width, gated = shape.width, shape.k is not None

    def layer(name: str, *size: int, bias: bool = True) -> Iterator[tuple[str, torch.Tensor]]:
        noise = torch.randn(size, generator=rng)
        yield f"esm.encoder.{name}.weight", noise / size[1] ** 0.5 if len(size) == 2 else 1 + noise / 10
        if bias:
            yield f"esm.encoder.{name}.bias", torch.randn(size[0], generator=rng) / 10

    yield "esm.embeddings.word_embeddings.weight", torch.randn(words, width, generator=rng)
    size = width // shape.heads
    for index in range(shape.layers):
        at = f"layer.{index}"
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            yield from layer(f"{at}.attention.{name}", width, width)
        yield (
            f"esm.encoder.{at}.attention.self.rotary_embeddings.inv_freq",
            1e4 ** -(torch.arange(0, size, 2) / size),
        )
        yield from layer(f"{at}.attention.LayerNorm", width)
        yield from layer(f"{at}.LayerNorm", width)
        yield from layer(f"{at}.intermediate.dense", (8 if gated else 4) * width, width, bias=not gated)
        yield from layer(f"{at}.output.dense", width, 4 * width, bias=not gated)
    yield from layer("emb_layer_norm_after", width)

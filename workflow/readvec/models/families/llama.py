"""The layout of Llama and Mistral: GenomeOcean, METAGENE-1, GENERator and any other."""

from typing import Any

import torch

from readvec.models.block import Block, joined
from readvec.models.checkpoint import Checkpoint
from readvec.models.head import head_of
from readvec.models.model import Model
from readvec.models.tokenizers.base import Tokenizer
from readvec.models.tokenizers.hexamer import HEXAMER_VOCABULARY, HexamerTokenizer
from readvec.models.tokenizers.saved import saved_tokenizer
from readvec.models.transformer import Architecture, Transformer
from readvec.models.weights import Affine, Linear

_MISTRAL_REACH = 4096  # where its config has no sliding_window at all
_UNLIMITED = 1 << 30


def recognises(checkpoint: Checkpoint) -> bool:
    """Those with scaled rotation or another activation are left to transformers."""
    config = checkpoint.config
    return (
        config.get("model_type") in ("llama", "mistral")
        and config.get("hidden_act", "silu") == "silu"
        and _rope(config).get("rope_type", _rope(config).get("type", "default")) == "default"
        and (checkpoint.file("tokenizer.json").exists() or _is_generator(checkpoint))
    )


def load(checkpoint: Checkpoint) -> Model:
    config, setting = checkpoint.config, checkpoint.setting
    if config.get("is_causal") is False:
        checkpoint.refuse("sets is_causal to false, and readvec runs this architecture only as a decoder")
    width, (heads, kv_heads, size) = setting("hidden_size"), _heads(checkpoint)
    reach = config.get("sliding_window", _MISTRAL_REACH) if config["model_type"] == "mistral" else None
    architecture = Architecture(
        setting("num_hidden_layers"),
        heads,
        size,
        config.get("rms_norm_eps", 1e-6),
        "rotary",
        "silu",
        gated=True,
        rms=True,
        group=heads // kv_heads,
        reach=reach or _UNLIMITED,
    )
    theta = _rope(config).get("rope_theta", config.get("rope_theta", 1e4))
    network = Transformer(
        architecture,
        checkpoint.take("embed_tokens.weight", setting("vocab_size"), width),
        1 / theta ** (torch.arange(0, size, 2) / size),
        checkpoint.reading(_block),
        Affine(*checkpoint.take_layer("norm", width, bias=False)),
        head_of(checkpoint, "score"),
    )
    family, tokenizer, context, licence = _particulars(checkpoint, classifies=network.head is not None)
    return Model(family, network, tokenizer, width, network.layers, context, decoder=True, licence=licence)


def _particulars(checkpoint: Checkpoint, classifies: bool) -> tuple[str, Tokenizer, int, str | None]:
    """The family, its tokenizer, the context that it was trained with, and its licence."""
    setting = checkpoint.setting
    kind, words, context = setting("model_type"), setting("vocab_size"), setting("max_position_embeddings")
    # These two ship code of their own, which computes the states as the stock architecture does.
    if _is_generator(checkpoint):
        return "GENERator", HexamerTokenizer(classifies), context, "mit"
    tokenizer = saved_tokenizer(checkpoint)
    if (kind, words, context) == ("mistral", 4096, 32_768):
        return "GenomeOcean", tokenizer, 10_240 if setting("hidden_size") >= 3072 else 1024, "bsd-3-clause"
    checkpoint.refuse_own_code()
    if (kind, words, context) == ("llama", 1024, 512):
        return "METAGENE-1", tokenizer, context, "apache-2.0"
    longest = checkpoint.tokenizer_config().get("model_max_length") or context
    return kind.capitalize(), tokenizer, int(min(context, longest)), None


def _is_generator(checkpoint: Checkpoint) -> bool:
    is_sized = checkpoint.config.get("vocab_size") == HEXAMER_VOCABULARY
    return is_sized and not checkpoint.file("tokenizer.json").exists()


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    return config.get("rope_scaling") or config.get("rope_parameters") or {}


def _heads(checkpoint: Checkpoint) -> tuple[int, int, int]:
    """Those of the queries, those of the keys and values, and their size."""
    config, heads = checkpoint.config, checkpoint.setting("num_attention_heads")
    size = config.get("head_dim") or checkpoint.setting("hidden_size") // heads
    return heads, config.get("num_key_value_heads") or heads, size


def _block(checkpoint: Checkpoint, index: int) -> Block:
    width, ffn = checkpoint.setting("hidden_size"), checkpoint.setting("intermediate_size")
    heads, kv_heads, size = _heads(checkpoint)

    def take(name: str, *shape: int, bias_if: str = "") -> tuple[torch.Tensor, torch.Tensor | None]:
        return checkpoint.take_layer(
            f"layers.{index}.{name}", *shape, bias=bool(checkpoint.config.get(bias_if))
        )

    qkv = (
        take(f"self_attn.{part}_proj", count * size, width, bias_if="attention_bias")
        for part, count in (("q", heads), ("k", kv_heads), ("v", kv_heads))
    )
    return Block(
        attention_norm=Affine(*take("input_layernorm", width)),
        qkv=joined(*qkv),
        mix=Linear(*take("self_attn.o_proj", width, heads * size, bias_if="attention_bias")),
        ffn_norm=Affine(*take("post_attention_layernorm", width)),
        up=joined(*(take(f"mlp.{part}_proj", ffn, width, bias_if="mlp_bias") for part in ("gate", "up"))),
        down=Linear(*take("mlp.down_proj", width, ffn, bias_if="mlp_bias")),
    )

"""The MosaicBERT layout of DNABERT-2 and DNABERT-S."""

import torch
from torch import Tensor

from readvec.models.block import Block
from readvec.models.checkpoint import Checkpoint
from readvec.models.head import head_of
from readvec.models.model import Model
from readvec.models.tokenizers.saved import saved_tokenizer
from readvec.models.transformer import Architecture, Transformer
from readvec.models.weights import Affine, Linear

# The config's 512 is no limit: ALiBi extends, and DNABERT-S was trained at this length.
_CONTEXT = 2000


def recognises(checkpoint: Checkpoint) -> bool:
    # The config claims to be plain BERT with absolute positions, so only the tensors tell.
    return any(name.endswith("attention.self.Wqkv.weight") for name in checkpoint.shapes)


def load(checkpoint: Checkpoint) -> Model:
    setting = checkpoint.setting
    width, layers, heads = map(setting, ("hidden_size", "num_hidden_layers", "num_attention_heads"))
    words = checkpoint.take("embeddings.word_embeddings.weight", setting("vocab_size"), width)
    types = checkpoint.take("embeddings.token_type_embeddings.weight", setting("type_vocab_size"), width)
    if "classifier.weight" in checkpoint.shapes and "pooler.dense.weight" not in checkpoint.shapes:
        checkpoint.refuse(
            "has a classifier without the pooler that feeds it. Either it labels single tokens, or it was "
            "trained on a random pooler that was not saved: an adapter needs pooler in its modules_to_save."
        )
    network = Transformer(
        Architecture(
            layers, heads, width // heads, setting("layer_norm_eps"), "alibi", "gelu", True, post_norm=True
        ),
        words + types[0],
        alibi_slopes(heads),
        checkpoint.reading(_block),
        _norm_before(checkpoint, layers),
        head_of(checkpoint, "classifier", dense="pooler.dense"),
    )
    tokenizer = saved_tokenizer(checkpoint)
    return Model("DNABERT-2", network, tokenizer, width, layers, _CONTEXT, licence="apache-2.0")


def alibi_slopes(heads: int) -> Tensor:
    """Press, Smith and Lewis (2022): a geometric series, and past a power of two every other of the next."""
    power = 1 << (heads.bit_length() - 1)
    steps = [*range(2, 2 * power + 1, 2), *range(1, 2 * (heads - power), 2)]
    return 2 ** (-4 * torch.tensor(steps) / power)


def _norm_before(checkpoint: Checkpoint, index: int) -> Affine:
    name = f"encoder.layer.{index - 1}.mlp.layernorm" if index else "embeddings.LayerNorm"
    return Affine(*checkpoint.take_layer(name, checkpoint.setting("hidden_size")))


def _block(checkpoint: Checkpoint, index: int) -> Block:
    width, ffn = checkpoint.setting("hidden_size"), checkpoint.setting("intermediate_size")
    name = f"encoder.layer.{index}"
    return Block(
        attention_norm=_norm_before(checkpoint, index),
        qkv=Linear(*checkpoint.take_layer(f"{name}.attention.self.Wqkv", 3 * width, width)),
        mix=Linear(*checkpoint.take_layer(f"{name}.attention.output.dense", width, width)),
        ffn_norm=Affine(*checkpoint.take_layer(f"{name}.attention.output.LayerNorm", width)),
        up=Linear(*checkpoint.take_layer(f"{name}.mlp.gated_layers", 2 * ffn, width, bias=False)),
        down=Linear(*checkpoint.take_layer(f"{name}.mlp.wo", width, ffn)),
    )

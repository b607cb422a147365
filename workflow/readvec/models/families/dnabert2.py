"""The MosaicBERT layout of DNABERT-2 and DNABERT-S."""

import tokenizers
import torch
from torch import Tensor

from readvec.common.errors import ReadvecError
from readvec.models.checkpoint import Checkpoint
from readvec.models.encoder import Block, Encoder, EncoderConfig
from readvec.models.model import Model
from readvec.models.tokenizers.subword import SubwordTokenizer
from readvec.models.weights import Affine, Linear

# The config's 512 is no limit: ALiBi extends, and DNABERT-S was trained at this length.
_CONTEXT = 2000


def recognises(checkpoint: Checkpoint) -> bool:
    # The config claims to be plain BERT with absolute positions, so only the tensors tell.
    return any(name.endswith("attention.self.Wqkv.weight") for name in checkpoint.shapes)


def load(checkpoint: Checkpoint) -> Model:
    setting = checkpoint.setting
    width, layers, heads = (
        setting("hidden_size"),
        setting("num_hidden_layers"),
        setting("num_attention_heads"),
    )
    words = checkpoint.take("embeddings.word_embeddings.weight", setting("vocab_size"), width)
    types = checkpoint.take("embeddings.token_type_embeddings.weight", setting("type_vocab_size"), width)
    norm = Affine(*checkpoint.take_layer("embeddings.LayerNorm", width))
    blocks = []
    for layer in range(layers):
        blocks.append(_block(checkpoint, f"encoder.layer.{layer}", norm))
        norm = Affine(*checkpoint.take_layer(f"encoder.layer.{layer}.mlp.layernorm", width))
    checkpoint.check_all_taken(unused=r"position_ids|token_type_ids")

    config = EncoderConfig(heads, setting("layer_norm_eps"), "alibi", "gelu", gated=True, post_norm=True)
    return Model(
        family="DNABERT-2",
        network=Encoder(config, words + types[0], alibi_slopes(heads), blocks, norm),
        tokenizer=_tokenizer(checkpoint),
        width=width,
        layers=layers,
        context=_CONTEXT,
        context_is_fixed=False,
        licence="apache-2.0",
    )


def alibi_slopes(heads: int) -> Tensor:
    """Press, Smith and Lewis (2022): a geometric series, and past a power of two every other of the next."""
    power = 1 << (heads.bit_length() - 1)
    steps = [*range(2, 2 * power + 1, 2), *range(1, 2 * (heads - power), 2)]
    return 2 ** (-4 * torch.tensor(steps) / power)


def _block(checkpoint: Checkpoint, name: str, attention_norm: Affine) -> Block:
    width, ffn = checkpoint.setting("hidden_size"), checkpoint.setting("intermediate_size")
    return Block(
        attention_norm=attention_norm,
        qkv=Linear(*checkpoint.take_layer(f"{name}.attention.self.Wqkv", 3 * width, width)),
        mix=Linear(*checkpoint.take_layer(f"{name}.attention.output.dense", width, width)),
        ffn_norm=Affine(*checkpoint.take_layer(f"{name}.attention.output.LayerNorm", width)),
        up=Linear(*checkpoint.take_layer(f"{name}.mlp.gated_layers", 2 * ffn, width, bias=False)),
        down=Linear(*checkpoint.take_layer(f"{name}.mlp.wo", width, ffn)),
    )


def _tokenizer(checkpoint: Checkpoint) -> SubwordTokenizer:
    path = checkpoint.folder / "tokenizer.json"
    try:
        backend = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise ReadvecError(f"cannot read {path}: {error}") from error
    return SubwordTokenizer(backend, backend.token_to_id("[UNK]"))

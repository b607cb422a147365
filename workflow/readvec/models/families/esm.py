"""The ESM layout: Nucleotide Transformer v1 and v2, AgroNT and ESM-2."""

import torch
from torch import Tensor

from readvec.common.errors import ReadvecError
from readvec.models.checkpoint import Checkpoint
from readvec.models.encoder import Block, Encoder, EncoderConfig
from readvec.models.model import Model
from readvec.models.tokenizers.base import Tokenizer, Vocabulary
from readvec.models.tokenizers.kmer import KmerTokenizer
from readvec.models.tokenizers.protein import ProteinTokenizer
from readvec.models.weights import Affine, Linear

# Training masked 15% of tokens and zeroed 80% of those; inference scales all embeddings to match.
_TOKEN_DROPOUT_SCALE = 1 - 0.15 * 0.8
_FIRST_POSITION = 2


def recognises(checkpoint: Checkpoint) -> bool:
    # Nucleotide Transformer v2 has no model_type.
    return checkpoint.config.get("model_type", "esm") == "esm" and "token_dropout" in checkpoint.config


def load(checkpoint: Checkpoint) -> Model:
    setting = checkpoint.setting
    width, layers = setting("hidden_size"), setting("num_hidden_layers")
    if checkpoint.config.get("emb_layer_norm_before") or setting("position_embedding_type") not in (
        "rotary",
        "absolute",
    ):
        raise ReadvecError(f"{checkpoint.folder} is a kind of ESM that readvec does not implement")
    gated = checkpoint.shapes.get("encoder.layer.0.intermediate.dense.weight") == (
        2 * setting("intermediate_size"),
        width,
    )
    config = EncoderConfig(
        heads=setting("num_attention_heads"),
        eps=setting("layer_norm_eps"),
        positions=setting("position_embedding_type"),
        activation="silu" if gated else "gelu",
        gated=gated,
    )
    embeddings = checkpoint.take("embeddings.word_embeddings.weight", setting("vocab_size"), width)
    encoder = Encoder(
        config,
        embeddings * _TOKEN_DROPOUT_SCALE if setting("token_dropout") else embeddings,
        _positions(checkpoint, config),
        [_block(checkpoint, f"encoder.layer.{layer}", gated) for layer in range(layers)],
        Affine(*checkpoint.take_layer("encoder.emb_layer_norm_after", width)),
    )
    checkpoint.check_all_taken(unused=r"position_embeddings|position_ids|inv_freq")

    vocabulary = Vocabulary(checkpoint.folder / "vocab.txt")
    is_dna = "L" not in vocabulary.ids
    tokenizer: Tokenizer = KmerTokenizer(vocabulary) if is_dna else ProteinTokenizer(vocabulary)
    return Model(
        family=("Nucleotide Transformer v2" if gated else "Nucleotide Transformer v1") if is_dna else "ESM-2",
        network=encoder,
        tokenizer=tokenizer,
        width=width,
        layers=layers,
        context=setting("max_position_embeddings") - _FIRST_POSITION,
        context_is_fixed=config.positions == "absolute",
        licence="cc-by-nc-sa-4.0" if is_dna else "mit",
    )


def _positions(checkpoint: Checkpoint, config: EncoderConfig) -> Tensor:
    width = checkpoint.setting("hidden_size")
    if config.positions == "absolute":
        rows = checkpoint.setting("max_position_embeddings")
        return checkpoint.take("embeddings.position_embeddings.weight", rows, width)[_FIRST_POSITION:]
    # The stored frequencies, which in ESM-2 are rounded. transformers 5 saves them once, not in each layer.
    per_layer = "encoder.layer.0.attention.self.rotary_embeddings.inv_freq"
    name = next((name for name in checkpoint.shapes if name.endswith(".inv_freq")), per_layer)
    return checkpoint.take(name, width // config.heads // 2)


def _block(checkpoint: Checkpoint, name: str, gated: bool) -> Block:
    width, ffn = checkpoint.setting("hidden_size"), checkpoint.setting("intermediate_size")
    ffn_bias = checkpoint.config.get("add_bias_fnn", True)
    qkv = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
    return Block(
        attention_norm=Affine(*checkpoint.take_layer(f"{name}.attention.LayerNorm", width)),
        qkv=Linear(
            torch.cat([checkpoint.take(f"{part}.weight", width, width) for part in qkv]),
            torch.cat([checkpoint.take(f"{part}.bias", width) for part in qkv]),
        ),
        mix=Linear(*checkpoint.take_layer(f"{name}.attention.output.dense", width, width)),
        ffn_norm=Affine(*checkpoint.take_layer(f"{name}.LayerNorm", width)),
        up=Linear(
            *checkpoint.take_layer(f"{name}.intermediate.dense", ffn * (1 + gated), width, bias=ffn_bias)
        ),
        down=Linear(*checkpoint.take_layer(f"{name}.output.dense", width, ffn, bias=ffn_bias)),
    )

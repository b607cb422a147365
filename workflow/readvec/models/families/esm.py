"""The ESM layout: Nucleotide Transformer v1 and v2, AgroNT and ESM-2."""

from torch import Tensor

from readvec.models.block import Block, joined
from readvec.models.checkpoint import Checkpoint
from readvec.models.head import head_of
from readvec.models.model import Model
from readvec.models.tokenizers.base import Tokenizer, Vocabulary
from readvec.models.tokenizers.kmer import KmerTokenizer
from readvec.models.tokenizers.protein import ProteinTokenizer
from readvec.models.transformer import Architecture, Transformer
from readvec.models.weights import Affine, Linear

# Training masked 15% of tokens and zeroed 80% of those; inference scales all embeddings to match.
_TOKEN_DROPOUT_SCALE = 1 - 0.15 * 0.8
_FIRST_POSITION = 2


def recognises(checkpoint: Checkpoint) -> bool:
    # Nucleotide Transformer v2 has no model_type.
    return checkpoint.config.get("model_type", "esm") == "esm" and "token_dropout" in checkpoint.config


def load(checkpoint: Checkpoint) -> Model:
    setting = checkpoint.setting
    width, heads, positions = map(setting, ("hidden_size", "num_attention_heads", "position_embedding_type"))
    if checkpoint.config.get("emb_layer_norm_before") or positions not in ("rotary", "absolute"):
        checkpoint.refuse("is a kind of ESM that readvec does not implement")
    gated = _is_gated(checkpoint)
    architecture = Architecture(
        setting("num_hidden_layers"),
        heads,
        width // heads,
        setting("layer_norm_eps"),
        positions,
        "silu" if gated else "gelu",
        gated,
    )
    embeddings = checkpoint.take("embeddings.word_embeddings.weight", setting("vocab_size"), width)
    network = Transformer(
        architecture,
        embeddings * _TOKEN_DROPOUT_SCALE if setting("token_dropout") else embeddings,
        _positions(checkpoint, architecture),
        checkpoint.reading(_block),
        Affine(*checkpoint.take_layer("encoder.emb_layer_norm_after", width)),
        head_of(checkpoint, "classifier.out_proj", dense="classifier.dense"),
    )
    tokenizer = _tokenizer(Vocabulary.read(checkpoint.file("vocab.txt")))
    is_dna = tokenizer.kind != "protein"
    return Model(
        family=("Nucleotide Transformer v2" if gated else "Nucleotide Transformer v1") if is_dna else "ESM-2",
        network=network,
        tokenizer=tokenizer,
        width=width,
        layers=architecture.layers,
        context=setting("max_position_embeddings") - _FIRST_POSITION,
        context_is_fixed=positions == "absolute",
        licence="cc-by-nc-sa-4.0" if is_dna else "mit",
    )


def _tokenizer(vocabulary: Vocabulary) -> Tokenizer:
    if "L" not in vocabulary.ids:
        return KmerTokenizer(vocabulary)
    return ProteinTokenizer(vocabulary, vocabulary.ids_of(["<cls>"]), vocabulary.ids_of(["<eos>"]))


def _is_gated(checkpoint: Checkpoint) -> bool:
    doubled = 2 * checkpoint.setting("intermediate_size"), checkpoint.setting("hidden_size")
    return checkpoint.shapes.get("encoder.layer.0.intermediate.dense.weight") == doubled


def _positions(checkpoint: Checkpoint, architecture: Architecture) -> Tensor:
    table = "embeddings.position_embeddings.weight"
    if architecture.positions == "absolute":
        shape = map(checkpoint.setting, ("max_position_embeddings", "hidden_size"))
        return checkpoint.take(table, *shape)[_FIRST_POSITION:]
    checkpoint.ignore(table)
    # The stored frequencies, which in ESM-2 are rounded. transformers 5 saves them once, not in each layer.
    per_layer = "encoder.layer.0.attention.self.rotary_embeddings.inv_freq"
    name = next((name for name in checkpoint.shapes if name.endswith(".inv_freq")), per_layer)
    return checkpoint.take(name, architecture.head_size // 2)


def _block(checkpoint: Checkpoint, index: int) -> Block:
    width, ffn = checkpoint.setting("hidden_size"), checkpoint.setting("intermediate_size")
    ffn_bias, expanded = checkpoint.config.get("add_bias_fnn", True), ffn * (1 + _is_gated(checkpoint))

    def take(name: str, *shape: int, bias: bool = True) -> tuple[Tensor, Tensor | None]:
        return checkpoint.take_layer(f"encoder.layer.{index}.{name}", *shape, bias=bias)

    return Block(
        attention_norm=Affine(*take("attention.LayerNorm", width)),
        qkv=joined(*(take(f"attention.self.{part}", width, width) for part in ("query", "key", "value"))),
        mix=Linear(*take("attention.output.dense", width, width)),
        ffn_norm=Affine(*take("LayerNorm", width)),
        up=Linear(*take("intermediate.dense", expanded, width, bias=ffn_bias)),
        down=Linear(*take("output.dense", width, ffn, bias=ffn_bias)),
    )

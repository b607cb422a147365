"""A tokenizer that a checkpoint brings: fed with bases or, where it is made for proteins, a translation."""

import re

import tokenizers

from readvec.common.errors import ReadvecError
from readvec.models.checkpoint import Checkpoint
from readvec.models.tokenizers.base import Tokenizer, Vocabulary
from readvec.models.tokenizers.protein import ProteinTokenizer
from readvec.models.tokenizers.subword import SubwordTokenizer, special_tokens

_ONLY_IN_PROTEINS = set("EFILPQ")  # no code for a base, however ambiguous, is one of these


def saved_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """As saved: a class that the config names, such as BertTokenizer, would rebuild it in its own image."""
    path = checkpoint.file("tokenizer.json")
    try:
        backend = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise ReadvecError(f"cannot read {path}: {error}") from error
    return tokenizer_for(backend, checkpoint)


def tokenizer_for(backend: tokenizers.Tokenizer, checkpoint: Checkpoint) -> Tokenizer:
    backend.no_truncation()
    backend.no_padding()
    # Without the marks for the start or the middle of a word.
    ids = {re.sub("^(##|▁|Ġ|Ċ)", "", token): id_ for token, id_ in backend.get_vocab().items()}
    words = [token for token in ids if token.isascii() and token.isalpha()]
    capitals = [word for word in words if word.isupper()]
    if len(capitals) < 0.8 * len(words) or not _ONLY_IN_PROTEINS.issubset(ids):
        return SubwordTokenizer(backend)
    if not (pieces := [word for word in capitals if len(word) > 1]):
        return ProteinTokenizer(Vocabulary(ids, checkpoint.folder), *special_tokens(backend))
    if sum(not _ONLY_IN_PROTEINS.isdisjoint(piece) for piece in pieces) > len(pieces) / 4:
        checkpoint.refuse(
            "is a protein model whose tokens join several amino acids. It would take bases for amino acids, "
            "and readvec translates only for models with one token for each."
        )
    return SubwordTokenizer(backend)

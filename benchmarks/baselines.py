"""What transformers gives: as the model cards show it, and as an expert would tune it."""

import multiprocessing
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from readvec.common.files import read_json
from readvec.inference.arithmetic import DTYPES
from readvec.inference.devices import native_precisions
from readvec.models.checkpoint import Checkpoint


class GatedExpansion(nn.Module):
    """The one way in which Nucleotide Transformer v2 differs from stock ESM."""

    def __init__(self, width: int, ffn: int) -> None:
        super().__init__()
        self.dense = nn.Linear(width, 2 * ffn, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.dense(x).chunk(2, dim=-1)
        return F.silu(gate) * value


def stock_model(folder: Path, attention: str) -> Any:
    """With its language-model head, which may stay random: only its cost matters."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    settings = read_json(folder / "config.json")
    if settings.get("model_type") in ("llama", "mistral"):
        options = {"dtype": torch.float32, "attn_implementation": attention, "use_cache": False}
        return transformers.AutoModelForCausalLM.from_pretrained(folder, **options).eval()
    config = transformers.EsmConfig(
        **settings | {"attn_implementation": attention, "tie_word_embeddings": False}
    )
    model = transformers.EsmForMaskedLM(config)
    if settings.get("add_bias_fnn") is False:
        for layer in model.esm.encoder.layer:
            layer.intermediate = GatedExpansion(config.hidden_size, config.intermediate_size)
            layer.output.dense.bias = None
    checkpoint = Checkpoint(folder)
    frequencies = next((name for name in checkpoint.shapes if name.endswith("inv_freq")), "")
    for name, tensor in model.esm.state_dict().items():
        if name.endswith("inv_freq"):
            tensor.copy_(checkpoint.take(frequencies, *tensor.shape))
        elif not name.startswith("contact_head"):
            tensor.copy_(checkpoint.take(name, *tensor.shape))
    return model.eval()


@cache
def _tokenizer(folder: Path) -> Any:
    if (folder / "vocab.txt").exists():
        return transformers.EsmTokenizer.from_pretrained(folder)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.convert_ids_to_tokens(0), "right"
    return tokenizer


def tokenize(folder: Path, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    encoded = _tokenizer(folder)(texts, padding=True, return_tensors="np")
    return encoded["input_ids"], encoded["attention_mask"]


class Plain:
    """Padded batches in input order, float32, the whole model, all hidden states, pooled on the host."""

    description = "fp32"

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder, self.device = folder, device
        self.model = stock_model(folder, "eager").to(device)

    def tune(self, texts: list[str]) -> None:
        self.embed(texts[:2])

    @torch.no_grad()
    def embed(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each text's mean state, and its number of tokens."""
        size = 32 if max(map(len, texts)) < 2000 else 4
        means, tokens = [], []
        for start in range(0, len(texts), size):
            ids, mask = tokenize(self.folder, texts[start : start + size])
            inputs = (torch.from_numpy(array).to(self.device) for array in (ids, mask))
            states = self.model(*inputs, output_hidden_states=True).hidden_states[-1].cpu().numpy()
            means.append((states * mask[..., None].astype(np.float32)).sum(1) / mask.sum(1, keepdims=True))
            tokens.append(mask.sum(1))
        return np.concatenate(means), np.concatenate(tokens)


class Tuned:
    """The bare network, SDPA, length-sorted batches of the best size, the faster way to 16 bits,
    and pooling on the device.

    Beside a GPU, enough worker processes would hide the tokenizer, so there it runs before the clock starts.
    """

    def __init__(self, folder: Path, device: torch.device, letters_per_token: float, compiled: bool) -> None:
        self.folder, self.device = folder, device
        _tokenizer(folder)
        workers = len(os.sched_getaffinity(0)) - 1
        self.map = (
            multiprocessing.get_context("fork").Pool(workers).imap
            if device.type == "cuda" and workers
            else map
        )
        self.dtype = DTYPES[native_precisions(device)[0]]
        self.models = {
            "fp32" if self.dtype == torch.float32 else "autocast": stock_model(folder, "sdpa").base_model.to(
                device
            )
        }
        if self.dtype != torch.float32:
            self.models["cast"] = stock_model(folder, "sdpa").base_model.to(device, self.dtype)
        self.is_causal = not (folder / "vocab.txt").exists()
        # Layer by layer, which compiles once. Under autocast it would cast the weights in every call.
        if compiled:
            self.models = dict([self.models.popitem()])
            (model,) = self.models.values()
            for layer in model.layers if self.is_causal else model.encoder.layer:
                layer.compile(dynamic=True)
        self.mode, self.batch_tokens = "", 0
        self._ready: tuple[np.ndarray, Iterable[tuple[np.ndarray, np.ndarray]]] | None = None
        self.letters_per_token = letters_per_token

    @property
    def description(self) -> str:
        return f"{self.mode}, {self.batch_tokens} tokens"

    def tune(self, texts: list[str]) -> None:
        """Try each way on a few batches, tokenized beforehand."""
        sizes = (8192, 32768, 131072) if self.device.type == "cuda" else (512, 1024, 4096)
        enough = np.cumsum([len(text) for text in texts]) / self.letters_per_token < sizes[-1]
        some = texts[: max(2, int(enough.sum()))]
        times = {}
        for way in product(self.models, sizes):
            self.mode, self.batch_tokens = way
            batches = list(self._tokenized(some)[1])
            with suppress(torch.OutOfMemoryError):
                self._pool(batches[:1] if self.device.type == "cpu" else batches)
                start = time.perf_counter()
                self._pool(batches)
                times[way] = time.perf_counter() - start
        self.mode, self.batch_tokens = min(times, key=times.__getitem__)
        if self.device.type == "cuda":
            order, all_batches = self._tokenized(texts)
            self._ready = order, list(all_batches)

    def embed(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The texts must be those that it was last tuned for."""
        order, batches = self._ready or self._tokenized(texts)
        means, tokens = self._pool(batches)
        return means[np.argsort(order)], tokens[np.argsort(order)]

    def states(self, ids: Tensor, mask: Tensor, is_padded: bool) -> Tensor:
        needs_mask = is_padded and not self.is_causal  # no token of a decoder sees the padding after it
        with torch.autocast(self.device.type, self.dtype, enabled=self.mode == "autocast"):
            return self.models[self.mode](ids, mask if needs_mask else None).last_hidden_state

    def _tokenized(self, texts: list[str]) -> tuple[np.ndarray, Iterable[tuple[np.ndarray, np.ndarray]]]:
        """The order of the texts, and their batches."""
        order = np.argsort([-len(text) for text in texts], kind="stable")
        batches, start = [], 0
        while start < len(order):
            longest = len(texts[order[start]])
            size = max(1, int(self.batch_tokens / (longest / self.letters_per_token + 2)))
            # Long texts that are much shorter than the first would be mostly padding.
            batches.append(
                [texts[at] for at in order[start : start + size] if 1.25 * len(texts[at]) + 60 >= longest]
            )
            start += len(batches[-1])
        return order, self.map(partial(tokenize, self.folder), batches)

    @torch.inference_mode()
    def _pool(self, batches: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        means, tokens = [], []
        for arrays in batches:
            ids, mask = (torch.from_numpy(array).to(self.device, non_blocking=True) for array in arrays)
            states = self.states(ids, mask, is_padded=not arrays[1].all())
            means.append((states * mask[..., None]).sum(1, dtype=torch.float32) / mask.sum(1, keepdim=True))
            tokens.append(arrays[1].sum(1))
        return torch.cat(means).cpu().numpy(), np.concatenate(tokens)

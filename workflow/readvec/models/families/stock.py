"""Any architecture that ships with transformers."""

from contextlib import suppress
from typing import Any, Self

import torch
import transformers
from torch import nn

from readvec.common.errors import ReadvecError, first_line
from readvec.models.batch import Batch, Output
from readvec.models.checkpoint import Checkpoint
from readvec.models.head import Head
from readvec.models.model import Model
from readvec.models.steps import Steps
from readvec.models.tokenizers.saved import tokenizer_for
from readvec.models.weights import converted, matrix_entries

_NO_LIMIT = 10**9  # transformers writes 1e30 for a tokenizer without one


class _Reached(Exception):
    """Carries the wanted hidden state out of the forward pass, so that later layers never run."""


class StockNetwork(nn.Module):
    takes_steps = False
    head: Head | None = None

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.dtype = torch.float32
        self.is_decoder = any(getattr(module, "is_causal", False) is True for module in model.modules())

    @property
    def blocks(self) -> nn.ModuleList:
        lists = (module for module in self.model.modules() if isinstance(module, nn.ModuleList))
        return next(lists)

    @property
    def layer_weights(self) -> int:
        return matrix_entries(self.blocks[0])

    def stop_at(self, depth: int) -> None:
        if depth < len(self.blocks):
            del self.blocks[depth + 1 :]
            self.blocks[depth].register_forward_pre_hook(_raise_input, with_kwargs=True)

    def hold(self) -> None:
        """transformers has loaded all of it."""

    def running(self, device: torch.device, dtype: torch.dtype, steps: Steps, streamed: bool = False) -> Self:
        copy = converted(self, device, dtype)
        copy.dtype = dtype
        return copy

    def forward(self, batch: Batch) -> Output:
        # Padding on the right leaves positions and causal attention as for a window on its own.
        lengths = batch.offsets.diff()
        windows = torch.arange(len(lengths), device=lengths.device)
        places = windows.repeat_interleave(lengths, output_size=len(batch.ids_T)), batch.positions_T
        ids = windows.new_full(
            (len(windows), batch.longest), getattr(self.model.config, "pad_token_id", 0) or 0
        )
        ids[places] = batch.ids_T.long()
        # transformers waits for the device to inspect a mask, so it gets one only where it matters.
        mask = None
        if len(batch.runs) > 1 and not self.is_decoder:
            mask = (torch.arange(batch.longest, device=ids.device) < lengths[:, None]).long()
        try:
            with torch.autocast(ids.device.type, self.dtype, enabled=self.dtype != torch.float32):
                states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        except _Reached as reached:
            states = reached.args[0]
        return Output(batch.wanted(states[places].float()))


def _raise_input(block: nn.Module, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    raise _Reached(arguments[0] if arguments else keywords["hidden_states"])


def load(checkpoint: Checkpoint) -> Model:
    folder = checkpoint.base
    checkpoint.refuse_own_code()
    if checkpoint.adapter:
        checkpoint.refuse(
            "has an adapter, which readvec merges only into the models that it runs natively. "
            "Save the result of peft's merge_and_unload(), and name that as the model."
        )
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    offline: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    try:
        # As saved: a class that the config names, such as BertTokenizer, would rebuild it in its own image.
        is_saved = (folder / "tokenizer.json").exists()
        loader: Any = transformers.PreTrainedTokenizerFast if is_saved else transformers.AutoTokenizer
        tokenizer = loader.from_pretrained(folder, **offline)
        model, report = transformers.AutoModel.from_pretrained(
            folder, dtype="auto", output_loading_info=True, ignore_mismatched_sizes=True, **offline
        )
    except (OSError, ValueError, KeyError) as error:
        raise ReadvecError(f"transformers cannot load {folder}: {first_line(error)}") from error
    _check_weights(checkpoint, model, report)
    config = model.config
    if config.is_encoder_decoder or not hasattr(tokenizer, "backend_tokenizer"):
        raise ReadvecError(f"{folder} is an encoder-decoder or has no tokenizer.json; readvec takes neither")
    config.use_cache = False

    network = StockNetwork(model.eval().requires_grad_(False))
    tables = [table for name, table in model.named_modules() if name.endswith(("position_embeddings", "wpe"))]
    # RoBERTa's positions start after its padding row.
    rows = [
        table.num_embeddings - (0 if table.padding_idx is None else table.padding_idx + 1) for table in tables
    ]
    limits = [*rows, getattr(config, "max_position_embeddings", _NO_LIMIT), tokenizer.model_max_length]
    return Model(
        family=f"transformers {config.model_type}",
        network=network,
        tokenizer=tokenizer_for(tokenizer.backend_tokenizer, checkpoint),
        width=config.hidden_size,
        layers=len(network.blocks),
        context=int(min(limits)) if min(limits) < _NO_LIMIT else None,
        context_is_fixed=bool(rows) and min(limits) == min(rows),
        decoder=network.is_decoder,
    )


def _check_weights(checkpoint: Checkpoint, model: nn.Module, report: dict[str, Any]) -> None:
    """The heads of pretraining play no part. Any other tensor out of place means another model."""
    parts = tuple(f"{name}." for name, _ in model.named_children() if name != "pooler")

    def inside(name: str) -> str:
        return name.removeprefix(f"{model.base_model_prefix}.")

    faults = {
        "lacks": report["missing_keys"],
        "has no use for": report["unexpected_keys"],
        "has the wrong shape for": [name for name, *_ in report["mismatched_keys"]],
    }
    for fault, names in faults.items():
        if found := sorted(name for name in names if inside(name).startswith(parts)):
            more = f" and {len(found) - 1} more" if len(found) > 1 else ""
            checkpoint.refuse(f"as a {type(model).__name__} {fault} the tensor {found[0]}{more}")
    unused = {"pooler", *_pretraining_heads(model.config)}
    for name in sorted(report["unexpected_keys"]):
        if inside(name).partition(".")[0] not in unused:
            checkpoint.refuse_head(name)


def _pretraining_heads(config: Any) -> set[str]:
    names: set[str] = set()
    for task in ("MaskedLM", "CausalLM", "PreTraining"):
        with suppress(ValueError), torch.device("meta"):  # not every architecture has a class for each
            whole = getattr(transformers, f"AutoModelFor{task}").from_config(config)
            names.update(name.partition(".")[0] for name in whole.state_dict())
    return names

"""Running a network by the fastest arithmetic that proves itself on this machine."""

import logging
import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from readvec.common.errors import ReadvecError, first_line
from readvec.common.settings import Settings
from readvec.inference import arithmetic
from readvec.inference.accuracy import Error, limits_of
from readvec.inference.arithmetic import REFERENCE, Arithmetic
from readvec.inference.calibration import Calibration
from readvec.inference.devices import keep_freed_memory, name_of, true_float32
from readvec.inference.embedder import Advance, Computed, Embedder, Method
from readvec.inference.forward import Forward
from readvec.inference.hardware import idle_gpus
from readvec.inference.plan import Plan, make_plan
from readvec.inference.probes import Round, own_rounds
from readvec.inference.self_check import SelfCheck
from readvec.inference.tuning import fastest_first
from readvec.models.families import load_checkpoint
from readvec.models.info import ModelInfo
from readvec.models.kernels.attention import LONG_WINDOW
from readvec.reads.bases import normalise, random_sequences

_HOURS_ON_A_CPU = 1e15  # FLOP

log = logging.getLogger(__name__)


class NetworkEmbedder(Embedder):
    def __init__(self, info: ModelInfo, settings: Settings, device: torch.device) -> None:
        super().__init__(info, settings)
        keep_freed_memory()
        model = load_checkpoint(*info.folders)
        model.network.stop_at(info.depth(settings.layer))
        if not info.is_large:
            model.network.hold()
        self.network, self.tokenizer, self.device = model.network, model.tokenizer, device
        self.computes_in_background = device.type == "cuda"
        self.arithmetic, self.error = REFERENCE, Error()
        self._flops = 0.0
        self._ready_for = False, 0  # whether it compiles, and the bases of the longest window checked
        self._check = self._self_check([])
        self._forward: Forward | None = None
        self._untried: list[Arithmetic] = []
        self._rejected: dict[Arithmetic, str] = {}
        self._idle_gpus = idle_gpus(settings) if device.type == "cpu" else None
        if self._idle_gpus:
            log.warning("%s Running on the CPU.", self._idle_gpus)

    @property
    def method(self) -> Method:
        return Method(
            device=name_of(self.device),
            precision=self.arithmetic.precision,
            kernels=self.arithmetic.kernels,
            drift=self.error.drift,
            bias=self.error.bias,
            stepped_down=tuple(f"{candidate}: {problem}" for candidate, problem in self._rejected.items()),
            peak_gpu_bytes=torch.cuda.max_memory_allocated(self.device) if self.device.type == "cuda" else 0,
        )

    def expect(self, sequences: int, bases: int, examples: Sequence[str] = ()) -> None:
        self._flops += self.info.flops(self.settings, sequences, bases)
        if self._idle_gpus and self._flops > _HOURS_ON_A_CPU:
            raise ReadvecError(
                f"{self._idle_gpus}\nOn the CPU this would take hours; set device=cpu to do so."
            )
        compiling = arithmetic.worth_compiling(self._flops, self.device)
        longest = min(self.info.window_bases, max(map(len, examples), default=0))
        if self._forward and compiling == self._ready_for[0] and longest <= 2 * self._ready_for[1]:
            return
        self._ready_for, self._forward = (compiling, longest), None
        self._check = self._self_check(own_rounds(examples, self.info.window_bases))

        window = min(self.info.window_bases, max(1, bases // max(1, sequences)))
        is_long = window >= LONG_WINDOW * self.info.bases_per_token
        found = arithmetic.candidates(self.network, self.device, self.settings, compiling, is_long)
        self._untried = [candidate for candidate in found if candidate not in self._rejected]
        if compiling and self.computes_in_background:
            self._untried = self._timed(self._untried, window)
        self._step_down()

    def forward_in(self, candidate: Arithmetic, streamed: bool = False) -> Forward:
        with true_float32(self.device):
            int8 = self._calibration.matrices if candidate.precision == "int8" else None
            if int8 == {}:
                raise ReadvecError("calibration could not bring it near enough to float32")
            network = arithmetic.build(self.network, candidate, self.device, int8, streamed)
        if int8:
            network = self._calibration.without_shared_error(network)
        tokens = arithmetic.batch_tokens(self.info, self.device, candidate.precision)
        layer, pooling = self.settings.layer, self.settings.pooling
        return Forward(network, self.device, pooling, tokens, self.info.skips_first_token(layer, pooling))

    def plan_for(self, reads: Sequence[str]) -> Plan:
        return self._prepare(normalise(reads))

    @cached_property
    def _calibration(self) -> Calibration:
        def plan(reads: list[str]) -> Plan:
            return make_plan(normalise(reads), self.tokenizer, self.info.context, both_strands=False)

        return Calibration(self.network, self.info, self.settings, plan)

    def _self_check(self, rounds: list[Round]) -> SelfCheck:
        return SelfCheck(
            self.info.scoring, rounds, self.plan_for, lambda: self.forward_in(REFERENCE, streamed=True)
        )

    def _timed(self, candidates: list[Arithmetic], window: int) -> list[Arithmetic]:
        """On a batch of random reads as long as the job's."""
        tokens = window / self.info.bases_per_token + 2
        count = max(2, int(arithmetic.batch_tokens(self.info, self.device) / tokens))

        def trial(candidate: Arithmetic) -> Callable[[], object]:
            forward, plan = self.forward_in(candidate), self.plan_for(random_sequences([window] * count))
            return lambda: forward(plan).on_host()

        case = [name_of(self.device), self.info.weights_sha256, self.settings.layer, int(math.log2(tokens))]
        return fastest_first(candidates, trial, case)

    def _step_down(self) -> None:
        """Take up the first of the untried candidates that passes the check."""
        self._forward = None
        while self._untried:
            candidate = self._untried.pop(0)
            if candidate != REFERENCE:
                self._check.prepare()
            if problem := self._try(candidate):
                self._reject(candidate, problem)
            else:
                where = name_of(self.device)
                log.info("running on %s in %s; drift %.2g, bias %.2g", where, candidate, *self.error)
                return
        candidate, problem = list(self._rejected.items())[-1]
        chosen = " and ".join(
            f"{name}=auto" for name in ("precision", "kernels") if getattr(self.settings, name) != "auto"
        )
        advice = "" if candidate == REFERENCE else f"; set {chosen} to step down to a safer way"
        raise ReadvecError(f"{self.info.name} cannot run in {candidate.precision}: {problem}{advice}")

    def _try(self, candidate: Arithmetic) -> str | None:
        try:
            forward = self.forward_in(candidate)
            error, problem = (
                (Error(), None)
                if candidate == REFERENCE
                else self._check.of(forward, limits_of(candidate.precision))
            )
        except ReadvecError as failure:
            return str(failure)
        except Exception as failure:  # a compiler or a kernel can fail in any way
            return f"{type(failure).__name__}: {first_line(failure)}"
        if problem:
            return problem
        self._forward, self.arithmetic, self.error = forward, candidate, error
        return None

    def _reject(self, candidate: Arithmetic, problem: str) -> None:
        self._rejected[candidate] = problem
        log.warning("not using %s: %s", candidate, problem)

    def _prepare(self, sequences: pa.LargeStringArray) -> Plan:
        return make_plan(sequences, self.tokenizer, self.info.context, self.settings.strand == "both")

    def _start(self, prepared: Plan, advance: Advance) -> Callable[[], Computed]:
        assert self._forward, "expect() comes first"
        vectors, scores = self._forward(prepared, advance)
        used, method = self.arithmetic, self.method
        stored_type = getattr(torch, self.settings.output_dtype)
        wait = self._download(vectors.to(stored_type), scores, vectors.abs().amax() + 0 * scores.sum())

        def result() -> Computed:
            stored, stored_scores, peak = wait()
            if not np.isfinite(peak):
                # Reads can overflow where the check's did not, and then another precision is the best hope.
                if used == self.arithmetic:
                    self._reject(used, "it gave NaN or infinity")
                    self._untried.sort(key=lambda way: way.precision == used.precision)
                    self._step_down()
                return self._start(prepared, lambda rows: None)()
            if peak > torch.finfo(stored_type).max:
                raise ReadvecError(
                    f"the vectors reach {peak:.3g}, which float16 cannot hold; set output_dtype=float32"
                )
            return Computed(stored, stored_scores, prepared.sequences, method)

        return result

    def _download(self, *tensors: Tensor) -> Callable[[], list[np.ndarray]]:
        # Without blocking, a copy to the host lands in pinned memory, and is valid once the event has passed.
        copies = [tensor.contiguous().to("cpu", non_blocking=True) for tensor in tensors]
        copied = torch.cuda.current_stream(self.device).record_event() if self.device.type == "cuda" else None

        def wait() -> list[np.ndarray]:
            if copied:
                copied.synchronize()
            return [own.numpy() for own in copies]

        return wait

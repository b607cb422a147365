"""Running a network by the fastest arithmetic that proves itself on this machine."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from readvec.common.errors import ReadvecError, first_line
from readvec.common.settings import Settings
from readvec.inference import arithmetic
from readvec.inference.arithmetic import REFERENCE, Arithmetic
from readvec.inference.embedder import Advance, Computed, Embedder, Method
from readvec.inference.forward import Forward
from readvec.inference.plan import Plan, make_plan
from readvec.inference.probe import DRIFT_LIMITS, drift, probe_sets
from readvec.models.families import load_checkpoint
from readvec.models.info import ModelInfo
from readvec.reads.bases import normalise

log = logging.getLogger(__name__)


def choose_device(wanted: str, index: int = 0, needed: int = 1) -> torch.device:
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    try:
        torch.cuda.init()
        if torch.cuda.device_count() < needed:
            raise RuntimeError(f"it sees {torch.cuda.device_count()} of the {needed} asked for")
        torch.cuda.set_device(index)
    except (AssertionError, RuntimeError) as error:  # a CPU build asserts
        raise ReadvecError(
            f"this job is to run on GPUs, but torch {torch.__version__} cannot use them: "
            f"{first_line(error)}\n"
            "Install a build of torch for this machine's CUDA driver, or set device=cpu."
        ) from error
    return torch.device("cuda", index)


class NetworkEmbedder(Embedder):
    def __init__(self, info: ModelInfo, settings: Settings, device: torch.device) -> None:
        super().__init__(info, settings)
        model = load_checkpoint(Path(str(info.folder)))
        model.network.stop_at(info.depth(settings.layer))
        self.network, self.tokenizer, self.device = model.network, model.tokenizer, device
        self.computes_in_background = device.type == "cuda"
        self.arithmetic, self.drift = REFERENCE, 0.0
        self._flops = 0.0
        self._compiling = False
        self._reference = np.empty(0)
        self._forward: Forward | None = None
        self._untried: list[Arithmetic] = []
        self._rejected: dict[Arithmetic, str] = {}

    @property
    def method(self) -> Method:
        on_gpu = self.device.type == "cuda"
        return Method(
            device=torch.cuda.get_device_name(self.device) if on_gpu else "cpu",
            precision=self.arithmetic.precision,
            kernels=self.arithmetic.kernels,
            drift=self.drift,
            stepped_down=tuple(f"{candidate}: {problem}" for candidate, problem in self._rejected.items()),
            peak_gpu_bytes=torch.cuda.max_memory_allocated(self.device) if on_gpu else 0,
        )

    def expect(self, sequences: int, bases: int) -> None:
        self._flops += self.info.flops(self.settings, sequences, bases)
        compiling = arithmetic.worth_compiling(self._flops, self.device)
        if self._forward is None or compiling != self._compiling:
            self._compiling = compiling
            found = arithmetic.candidates(self.network, self.device, self.settings.precision, compiling)
            self._untried = [candidate for candidate in found if candidate not in self._rejected]
            self._step_down()

    def _step_down(self) -> None:
        """Take up the first of the untried candidates that passes the probe."""
        self._forward = None
        while self._untried:
            candidate = self._untried.pop(0)
            if candidate != REFERENCE and not self._reference.size:
                self._reference = self._probe(self._build(REFERENCE))
            if problem := self._try(candidate):
                self._reject(candidate, problem)
            else:
                log.info("running on %s in %s; drift %.2g", self.method.device, candidate, self.drift)
                return
        candidate, problem = list(self._rejected.items())[-1]
        advice = "" if candidate == REFERENCE else "; set precision=auto to step down to a safer one"
        raise ReadvecError(f"{self.info.name} cannot run in {candidate.precision}: {problem}{advice}")

    def _try(self, candidate: Arithmetic) -> str | None:
        try:
            forward = self._build(candidate)
            self.drift = 0.0 if candidate == REFERENCE else drift(self._probe(forward), self._reference)
        except Exception as error:  # a compiler or a kernel can fail in any way
            return f"{type(error).__name__}: {first_line(error)}"
        if not self.drift <= (limit := DRIFT_LIMITS[candidate.precision]):
            return f"its drift is {self.drift:.2g}, and the limit is {limit}"
        self._forward, self.arithmetic = forward, candidate
        return None

    def _reject(self, candidate: Arithmetic, problem: str) -> None:
        self._rejected[candidate] = problem
        log.warning("not using %s: %s", candidate, problem)

    def _build(self, candidate: Arithmetic) -> Forward:
        network = arithmetic.build(self.network, candidate, self.device)
        return Forward(
            network, self.device, self.settings.pooling, arithmetic.batch_tokens(self.info, self.device)
        )

    def _probe(self, forward: Forward) -> np.ndarray:
        return torch.cat([forward(self._prepare(normalise(reads))) for reads in probe_sets()]).cpu().numpy()

    def _prepare(self, sequences: pa.LargeStringArray) -> Plan:
        return make_plan(sequences, self.tokenizer, self.info.context, self.settings.strand == "both")

    def _start(self, prepared: Plan, advance: Advance) -> Callable[[], Computed]:
        assert self._forward, "expect() comes first"
        vectors = self._forward(prepared, advance)
        used, method = self.arithmetic, self.method
        stored_type = getattr(torch, self.settings.output_dtype)
        wait = self._download(vectors.to(stored_type), vectors.abs().amax())

        def result() -> Computed:
            stored, peak = wait()
            if not math.isfinite(peak):
                # Reads can overflow where the probe did not.
                if used == self.arithmetic:
                    self._reject(used, "it gave NaN or infinity")
                    self._step_down()
                return self._start(prepared, lambda rows: None)()
            if peak > torch.finfo(stored_type).max:
                raise ReadvecError(
                    f"the vectors reach {peak:.3g}, which float16 cannot hold; set output_dtype=float32"
                )
            return Computed(stored, prepared.sequences, method)

        return result

    def _download(self, vectors: Tensor, peak: Tensor) -> Callable[[], tuple[np.ndarray, float]]:
        # Without blocking, a copy to the host lands in pinned memory, and is valid once the event has passed.
        vectors, peak = vectors.to("cpu", non_blocking=True), peak.to("cpu", non_blocking=True)
        copied = torch.cuda.current_stream(self.device).record_event() if self.device.type == "cuda" else None

        def wait() -> tuple[np.ndarray, float]:
            if copied:
                copied.synchronize()
            return vectors.numpy(), float(peak)

        return wait

"""What a model needs to run in int8. It is made once, from fixed synthetic DNA and from no user's reads."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from readvec.common.files import atomic, digest, remove_partials
from readvec.common.locks import in_turn
from readvec.common.paths import cache_folder
from readvec.common.settings import Settings
from readvec.inference.accuracy import drift, drift_uncertainty, score_error, varied_sequences
from readvec.inference.forward import Forward
from readvec.inference.plan import Plan
from readvec.models.batch import Batch, Output
from readvec.models.info import ModelInfo
from readvec.models.kernels.int8 import Int8Matrix, int8_steps
from readvec.models.model import Network, Running
from readvec.models.rounding import rounded
from readvec.models.steps import Product, Steps
from readvec.models.weights import CPU, Linear
from readvec.reads.bases import random_sequences

Matrices = dict[str, Int8Matrix]
Tensors = dict[str, Tensor]

# Raise this with any change to how the matrices are made or used.
_VERSION = 2
_TOKENS = 4096
_AIMED_DRIFT = 0.029  # on reads without varied GC, which lie closer together than real ones
# With trained weights, a few reads in a hundred carry much of the error, and real reads can drift a fifth
# more than these. The more uneven the errors, the wider this margin.
_JUDGED_READS, _MARGIN = 192, 3  # standard errors
_SCORE_MARGIN = 1.5  # a job checks its scores on a few dozen reads, whose drift varies widely
# Of the weights in int8. With fewer, too little is gained; the last few cost much drift for little speed.
_LEAST_SHARE, _MOST_SHARE = 0.5, 0.96
_CORRECTED_BASES = 1_000  # the shift is nothing beside the spread of shorter windows
_SHIFT_TOKENS, _SHIFT_WINDOW_TOKENS = 1 << 15, 512  # with fewer, chance would be much of what is measured

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibration:
    network: Network
    model: ModelInfo
    settings: Settings
    plan: Callable[[list[str]], Plan]

    @cached_property
    def matrices(self) -> Matrices:
        """Empty if int8 cannot come near enough to float32."""

        def calibrate() -> Tensors:
            matrices = self._accurate_enough(self._rounded())
            return {f"{name}/{f}": t for name, own in matrices.items() for f, t in own._asdict().items()}

        saved = self._kept("int8", "for this model", calibrate)
        names = {key.rpartition("/")[0] for key in saved}
        return {name: Int8Matrix(*(saved[f"{name}/{f}"] for f in Int8Matrix._fields)) for name in names}

    def without_shared_error(self, network: Running) -> Running:
        """Rounded weights shift every token's state a little, and all the same way.

        The means of long windows lie so close together that this shift would be too large a bias.
        """
        if self.settings.pooling != "mean":
            return network
        fewest_tokens = _CORRECTED_BASES / self.model.bases_per_token

        def corrected(batch: Batch) -> Output:
            output = network(batch)
            if tokens := sum(count * length for count, length in batch.runs if length >= fewest_tokens):
                output.states[:tokens] -= self._shared_error
            return output

        return corrected

    @cached_property
    def _shared_error(self) -> Tensor:
        def measure() -> Tensors:
            tokens = min(_SHIFT_WINDOW_TOKENS, self.model.context)
            lengths = [int(tokens * self.model.bases_per_token)] * (_SHIFT_TOKENS // tokens)
            plan = self.plan(varied_sequences(lengths, seed=4))
            ours, exact = (self._forward(matrices)(plan).vectors for matrices in (self.matrices, {}))
            return {"shift": (ours - exact).mean(dim=0)}

        # Another kind of CPU may have rounded a few weights the other way.
        rounding = digest([int(self.matrices[name].weights_OI.sum()) for name in sorted(self.matrices)])
        return self._kept(f"int8-shift-{rounding}", "for long windows", measure)["shift"]

    def _kept(self, name: str, purpose: str, make: Callable[[], Tensors]) -> Tensors:
        model = [self.model.weights_sha256, self.model.depth(self.settings.layer), self.model.context]
        path = cache_folder() / f"{name}-{digest([model, self.settings.pooling, _VERSION])}.safetensors"
        with in_turn(path.with_suffix(".lock")):  # so that all jobs of a run use the same
            with suppress(OSError, SafetensorError):
                return load_file(path)
            log.warning("Calibrating int8 %s. That happens once, and is kept in %s.", purpose, path.parent)
            self.network.hold()
            tensors = make()
            with suppress(OSError):
                remove_partials(path)
                with atomic(path) as partial:
                    save_file(tensors, partial)
            return tensors

    def _rounded(self) -> Matrices:
        """One batch passes through the network, and each product is rounded for the inputs that it meets."""
        matrices, plain = {}, Steps()

        def watched(make: Callable[..., Product]) -> Callable[..., Product]:
            def make_watched(linear: Linear, *options: Any) -> Product:
                def product(x_TI: Tensor) -> Tensor:
                    matrices[linear.name] = rounded(linear.weight, x_TI)
                    return make(linear, *options)(x_TI)

                return product

            return make_watched

        lengths = np.resize([100, 150, 150, 250, 300], int(_TOKENS * self.model.bases_per_token / 190))
        steps = replace(plain, product=watched(plain.product), expansion=watched(plain.expansion))
        network = self.network.running(CPU, torch.float32, steps)
        Forward(network, CPU, "mean", batch_tokens=1 << 30)(self.plan(varied_sequences(lengths, seed=2)))
        return matrices

    def _accurate_enough(self, matrices: Matrices) -> Matrices:
        """Without the products that cost the most drift for their size, which stay in float32."""
        drift_with = self._judge(_JUDGED_READS, _MARGIN)
        sizes = {name: own.weights_OI.numel() for name, own in matrices.items()}
        drift_of_few = self._judge(8, standard_errors=0)
        harm = {name: drift_of_few({name: matrix}) ** 2 for name, matrix in matrices.items()}
        kept = sorted(matrices, key=lambda name: harm[name] / sizes[name])
        kept = kept[: np.searchsorted(np.cumsum([sizes[n] for n in kept]), _MOST_SHARE * sum(sizes.values()))]
        while not (reached := drift_with({name: matrices[name] for name in kept})) <= _AIMED_DRIFT:
            # The squares of the products' drifts add up, nearly.
            allowed = sum(map(harm.__getitem__, kept)) * (_AIMED_DRIFT / reached) ** 2
            kept = kept[
                : min(len(kept) - 1, int(np.searchsorted(np.cumsum([harm[n] for n in kept]), allowed)))
            ]
            if sum(map(sizes.__getitem__, kept)) < _LEAST_SHARE * sum(sizes.values()):
                return {}
        log.info(f"{sum(map(sizes.__getitem__, kept)) / sum(sizes.values()):.0%} of the weights can be int8")
        return {name: matrices[name] for name in kept}

    def _judge(self, reads: int, standard_errors: int) -> Callable[[Matrices], float]:
        plan = self.plan(random_sequences([150] * reads, seed=3))

        def drift_at_most(matrices: Matrices) -> float:
            vectors, scores = self._forward(matrices)(plan).on_host()
            found = drift(vectors, reference) * (1 + standard_errors * drift_uncertainty(vectors, reference))
            if not (scoring := self.model.scoring):
                return found
            return max(found, _SCORE_MARGIN * score_error(scores, expected_scores, scoring, 0).drift)

        reference, expected_scores = self._forward({})(plan).on_host()
        return drift_at_most

    def _forward(self, matrices: Matrices) -> Forward:
        layer, pooling = self.settings.layer, self.settings.pooling
        network = self.network.running(CPU, torch.float32, int8_steps(matrices, Steps()))
        return Forward(network, CPU, pooling, 1024, self.model.skips_first_token(layer, pooling))

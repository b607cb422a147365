"""A model's int8 matrices. They are made once, from fixed synthetic DNA, so no user's reads shape them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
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
from readvec.models.info import ModelInfo
from readvec.models.kernels.int8 import Int8Matrix, int8_steps
from readvec.models.model import Network
from readvec.models.rounding import rounded
from readvec.models.steps import Product, Steps
from readvec.models.weights import CPU, Linear
from readvec.reads.bases import random_sequences

Matrices = dict[str, Int8Matrix]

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

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibration:
    network: Network
    model: ModelInfo
    settings: Settings
    plan: Callable[[list[str]], Plan]

    def matrices(self) -> Matrices:
        """Empty if int8 cannot come near enough to float32."""
        model = [self.model.weights_sha256, self.model.depth(self.settings.layer), self.model.context]
        path = cache_folder() / f"int8-{digest([model, self.settings.pooling, _VERSION])}.safetensors"
        with in_turn(path.with_suffix(".lock")):  # so that all jobs of a run use the same
            with suppress(OSError, SafetensorError):
                saved = load_file(path)
                names = {key.rpartition("/")[0] for key in saved}
                return {
                    name: Int8Matrix(*(saved[f"{name}/{f}"] for f in Int8Matrix._fields)) for name in names
                }
            log.warning("Calibrating int8 for this model. That happens once, and is kept in %s.", path.parent)
            self.network.hold()
            matrices = self._accurate_enough(self._rounded())
            with suppress(OSError):
                remove_partials(path)
                with atomic(path) as partial:
                    tensors = {
                        f"{name}/{f}": t for name, own in matrices.items() for f, t in own._asdict().items()
                    }
                    save_file(tensors, partial)
            return matrices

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

        model, pooling = self.model, self.settings.pooling
        skips_first = model.skips_first_token(self.settings.layer, pooling)

        def vectors_and_scores(matrices: Matrices) -> list[np.ndarray]:
            network = self.network.running(CPU, torch.float32, int8_steps(matrices, Steps()))
            return np.hsplit(Forward(network, CPU, pooling, 1024, skips_first)(plan).numpy(), [model.width])

        def drift_at_most(matrices: Matrices) -> float:
            vectors, scores = vectors_and_scores(matrices)
            found = drift(vectors, reference) * (1 + standard_errors * drift_uncertainty(vectors, reference))
            if not model.scoring:
                return found
            return max(found, _SCORE_MARGIN * score_error(scores, expected_scores, model.scoring, 0).drift)

        reference, expected_scores = vectors_and_scores({})
        return drift_at_most

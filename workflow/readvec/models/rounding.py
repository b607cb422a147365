"""Rounding a matrix to int8 so that its products change least. Shapes: T tokens, I inputs, O outputs.

The inputs are centred, and rescaled as in SmoothQuant (Xiao et al., 2023). Each weight's rounding error is
then made up for by the weights that follow it, as in GPTQ (Frantar et al., 2023).
"""

import torch
from torch import Tensor

from readvec.models.kernels.int8 import LARGEST_PAIR, Int8Matrix, is_mixed, mix

_LARGEST_WEIGHT = 127
_DAMPING = 0.1  # high, since the inputs are few for their width
_BLOCK = 64


def rounded(weight_OI: Tensor, x_TI: Tensor) -> Int8Matrix:
    """`x_TI` is typical of the inputs."""
    deviations, norms = x_TI.std(dim=0), weight_OI.norm(dim=0)
    gains_I = ((norms + 0.01 * norms.mean() + 1e-20) / (deviations + 0.01 * deviations.mean() + 1e-20)).sqrt()
    x_TI, weight_OI = (x_TI - x_TI.mean(dim=0)) * gains_I, weight_OI / gains_I
    if is_mixed(weight_OI):
        x_TI, weight_OI = mix(x_TI), mix(weight_OI) / mix(torch.ones_like(gains_I)).max()

    pairs = weight_OI[:, :-1:2] + weight_OI[:, 1::2]
    scales_O = torch.maximum(weight_OI.abs().amax(1) / _LARGEST_WEIGHT, pairs.abs().amax(1) / LARGEST_PAIR)
    scales_O.clamp_(min=1e-20)
    return Int8Matrix(gains_I, _round_in_turn(weight_OI / scales_O[:, None], x_TI.T @ x_TI), scales_O)


def _round_in_turn(weight_OI: Tensor, moments_II: Tensor) -> Tensor:
    moments_II.diagonal().add_(_DAMPING * moments_II.diagonal().mean() + 1e-20)
    # Row i says how much of each earlier weight's error weight i makes up for.
    shares = torch.linalg.cholesky(moments_II.flip(0, 1)).flip(0, 1)
    shares = (shares / shares.diagonal()).T.contiguous()

    exact = weight_OI.T.contiguous()
    result, errors = exact.clone(), torch.empty_like(exact)
    for start in range(0, len(exact), _BLOCK):
        block = slice(start, start + _BLOCK)
        result[block].addmm_(shares[block, :start], errors[:start])
        for at in range(*block.indices(len(exact))):
            row = result[at].addmv_(errors[start:at].T, shares[at, start:at])
            row.round_().clamp_(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)
            if at % 2:
                row.clamp_(-LARGEST_PAIR - result[at - 1], LARGEST_PAIR - result[at - 1])
            torch.sub(exact[at], row, out=errors[at])
    return result.T.to(torch.int8).contiguous()

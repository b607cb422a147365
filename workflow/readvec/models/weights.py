"""Holding a network's tensors, and copying them to a device."""

import copy

import torch
from torch import Tensor, nn

CPU = torch.device("cpu")


def frozen(tensor: Tensor) -> nn.Parameter:
    return nn.Parameter(tensor, requires_grad=False)


class Affine(nn.Module):
    """The weights of a norm."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = frozen(weight)
        self.bias = None if bias is None else frozen(bias)


class Linear(Affine):
    """The weights of a matrix product."""

    name = ""  # in its network


def matrix_entries(module: nn.Module) -> int:
    return sum(tensor.numel() for tensor in module.parameters() if tensor.ndim > 1)


def converted[Module: nn.Module](network: Module, device: torch.device, dtype: torch.dtype) -> Module:
    """A copy with the products' weights in `dtype`, and all else in float32. It shares what is so already."""
    matrices = {id(p) for m in network.modules() if isinstance(m, Linear | nn.Linear) for p in m.parameters()}
    copies = {
        id(p): frozen(p.to(device, dtype if id(p) in matrices else torch.float32).contiguous())
        for p in network.parameters()
    }
    return copy.deepcopy(network, copies | {id(buffer): buffer.to(device) for buffer in network.buffers()})

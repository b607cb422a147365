"""Taking up a device, and what it can compute."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch

from readvec.common.errors import ReadvecError, first_line


def choose_device(wanted: str, index: int = 0, needed: int = 1) -> torch.device:
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    device = torch.device("cuda", index)
    try:
        torch.cuda.init()
        if torch.cuda.device_count() < needed:
            raise RuntimeError(f"it sees {torch.cuda.device_count()} of the {needed} asked for")
        torch.cuda.set_device(index)
        torch.ones(1, device=device).item()  # a build may see a card and have no kernels for it
    except (AssertionError, RuntimeError) as error:  # a CPU build asserts
        raise ReadvecError(
            f"this job is to run on GPUs, but torch {torch.__version__} cannot use them: "
            f"{first_line(error)}\n"
            "Install a build of torch for this machine's cards and CUDA driver (a V100 needs one for "
            "CUDA 12.6), or set device=cpu."
        ) from error
    return device


def name_of(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def native_precisions(device: torch.device) -> list[str]:
    """Best first. Without hardware for it, a 16-bit type is far slower than float32."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        # fp16 is as fast as bf16 with a tenth of the drift, and its overflows are caught.
        return ["fp16"] * (major >= 7) + ["bf16"] * (major >= 8) + ["fp32"]
    features = torch.cpu.get_capabilities()
    return ["bf16"] * any(features.get(name) for name in ("avx512_bf16", "bf16")) + ["fp32"]


def has_int8(device: torch.device) -> bool:
    is_x86 = device.type == "cpu" and torch.cpu.get_capabilities().get("avx2", False)
    return is_x86 and torch.backends.mkldnn.is_available()


def keep_freed_memory() -> None:
    """glibc hands it back to the system, and fetching each batch's anew costs up to a fifth of the time."""
    trim_threshold, mmap_threshold = -1, -3  # as malloc.h numbers them
    with suppress(AttributeError):  # in another C library
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


@contextmanager
def true_float32(device: torch.device) -> Iterator[None]:
    """Undo for a while what the environment or the calling program did to make float32 coarser."""
    backends = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    by_backend, overall = [backend.fp32_precision for backend in backends], "highest"
    with suppress(RuntimeError):  # torch will not say, once a backend has been set on its own
        overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        with torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False):
            yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, precision in zip(backends, by_backend, strict=True):
            backend.fp32_precision = precision

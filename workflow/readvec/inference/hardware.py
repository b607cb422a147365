"""This machine's GPUs, found without importing torch."""

import itertools
import logging
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from readvec.common.settings import Settings

PCI_DEVICES = Path("/sys/bus/pci/devices")
AMD_COMPUTE = Path("/dev/kfd")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"

log = logging.getLogger(__name__)


@cache
def visible_gpus() -> tuple[str, ...]:
    """As CUDA_VISIBLE_DEVICES would name them. A card that is cut into MIG slices stands for its slices."""
    if not shutil.which("nvidia-smi"):
        return ()
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True)
    if listed.returncode:
        log.warning("no GPU will be used, since nvidia-smi fails: %s", listed.stdout.partition("\n")[0])
    cards = {
        str(index): re.findall(r"UUID: (MIG-[^)]+)", lines) or [str(index)]
        for index, lines in enumerate(re.split(r"^GPU ", listed.stdout, flags=re.MULTILINE)[1:])
    }
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(cards)) if cards else ""
    # CUDA stops at the first entry that names no device.
    entries = itertools.takewhile(
        lambda entry: entry in cards or entry.startswith(("GPU-", "MIG-")), map(str.strip, chosen.split(","))
    )
    return tuple(name for entry in entries for name in cards.get(entry, [entry]))


def idle_gpus(settings: Settings) -> str | None:
    """For work that will run on the CPU: why this machine's GPUs stay idle, unless the user meant it."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    is_cpu_job = "SLURM_JOB_ID" in os.environ and chosen is None
    if settings.device == "cpu" or settings.gpus == 0 or chosen in ("", "-1") or is_cpu_job:
        return None
    if visible_gpus():
        return "This machine has NVIDIA GPUs, but this build of torch cannot use them."
    if any(map(_is_nvidia_gpu, PCI_DEVICES.glob("*"))):
        return "This machine has an NVIDIA GPU, but nvidia-smi is missing or does not list it."
    if AMD_COMPUTE.exists() or shutil.which("rocm-smi"):
        return "This machine has an AMD GPU, which readvec uses only with a ROCm build of torch and gpus set."
    return None


def _is_nvidia_gpu(device: Path) -> bool:
    vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
    return vendor.startswith(_NVIDIA) and kind.startswith(_DISPLAY_CLASS)

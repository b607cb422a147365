"""Finding a machine's GPUs, and saying when they go unused."""

import pytest
import torch

from helpers import NT_V2
from readvec import ReadvecError, load_model
from readvec.common.settings import with_defaults
from readvec.inference import hardware

SLICED = """GPU 0: NVIDIA A100 (UUID: GPU-aa)
  MIG 3g.20gb     Device  0: (UUID: MIG-a1)
  MIG 3g.20gb     Device  1: (UUID: MIG-a2)
GPU 1: NVIDIA A100 (UUID: GPU-bb)
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """One without any GPU, to which a test adds files."""

    def add(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(hardware, "PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setattr(hardware, "AMD_COMPUTE", tmp_path / "kfd")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID"):
        monkeypatch.delenv(name, raising=False)
    hardware.visible_gpus.cache_clear()
    yield add
    hardware.visible_gpus.cache_clear()


@pytest.mark.parametrize(
    ("chosen", "visible"), [(None, "MIG-a1 MIG-a2 1"), ("1,0", "1 MIG-a1 MIG-a2"), ("MIG-a2", "MIG-a2")]
)
def test_a_sliced_card_stands_for_its_slices(machine, monkeypatch, chosen, visible):
    machine("nvidia-smi", f"#!/bin/sh\necho '{SLICED}'")
    if chosen:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    assert hardware.visible_gpus() == tuple(visible.split())


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"nvidia-smi": "#!/bin/sh\necho GPU 0: card"}, "this build of torch cannot use them"),
        ({"pci/1/vendor": "0x10de\n", "pci/1/class": "0x030200\n"}, "nvidia-smi is missing"),
        ({"kfd": ""}, "an AMD GPU"),
    ],
)
def test_idle_gpus_are_named_and_hours_on_the_cpu_are_refused(machine, caplog, files, reason):
    for name, text in files.items():
        machine(name, text)
    model = load_model(NT_V2, precision="fp32", kernels="plain")
    assert model.embed(["ACGT"]).shape == (1, 32)
    assert reason in caplog.text
    with pytest.raises(ReadvecError, match=f"{reason}.*\n.*would take hours; set device=cpu"):
        model.expect(10**10, 10**12)
    assert (
        hardware.idle_gpus(with_defaults(device="cpu")) is hardware.idle_gpus(with_defaults(gpus=0)) is None
    )


def test_a_machine_without_gpus_has_none_idle(machine):
    machine("pci/1/vendor", "0x10de\n")
    machine("pci/1/class", "0x068000\n")  # a bridge
    assert hardware.idle_gpus(with_defaults()) is None

"""ONNX Runtime and OpenVINO, from one export of the tuned baseline's model: pip install '.[peers]'"""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.baselines import Tuned, tokenize
from readvec.inference.accuracy import varied_sequences

Run = Callable[[dict[str, np.ndarray]], np.ndarray]


class _States(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.encoder(ids, mask).last_hidden_state


class Peer(Tuned):
    """Gets the tuned baseline's batches. int8 is each library's own recipe for transformers."""

    def __init__(self, name: str, folder: Path, letters_per_token: float) -> None:
        # These libraries would otherwise report their use.
        os.environ.update(CI="true", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")
        super().__init__(folder, torch.device("cpu"), letters_per_token, compiled=False)
        library, precision = name.split()
        encoder = next(iter(self.models.values()))
        self.models = {precision: None}
        # For a protein model, A, C, G and T are residues too.
        texts = varied_sequences([int(length * letters_per_token) for length in (25, 20, 25, 50)] * 16)
        examples = [
            dict(zip(("ids", "mask"), tokenize(folder, texts[at : at + 4]), strict=True))
            for at in range(0, 64, 4)
        ]
        with tempfile.TemporaryDirectory() as scratch:
            torch.onnx.export(
                _States(encoder).eval(),
                tuple(map(torch.from_numpy, examples[0].values())),
                path := Path(scratch, "model.onnx"),
                input_names=["ids", "mask"],
                dynamic_axes={name: {0: "reads", 1: "tokens"} for name in ("ids", "mask")},
                dynamo=False,
            )
            is_int8 = precision == "int8"
            self._run = (
                _onnxruntime(path, is_int8)
                if library == "onnxruntime"
                else _openvino(path, examples * is_int8)
            )

    def states(self, ids: Tensor, mask: Tensor, is_padded: bool) -> Tensor:
        return torch.from_numpy(self._run({"ids": ids.numpy(), "mask": mask.numpy()}))


def _onnxruntime(path: Path, is_int8: bool) -> Run:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    onnxruntime.disable_telemetry_events()
    if is_int8:  # without VNNI, weights of a full 8 bits would overflow
        quantize_dynamic(
            path, path := path.with_name("int8.onnx"), ["MatMul"], per_channel=True, reduce_range=True
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)
    return lambda inputs: session.run(None, inputs)[0]


def _openvino(path: Path, calibration: list[dict[str, np.ndarray]]) -> Run:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    if calibration:
        import nncf

        nncf.disable_logging()
        with redirect_stdout(sys.stderr):
            model = nncf.quantize(model, nncf.Dataset(calibration), model_type=nncf.ModelType.TRANSFORMER)
    options = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "INFERENCE_PRECISION_HINT": "f32"}
    # Several processes would all pin their thread to the first core.
    compiled = core.compile_model(model, "CPU", options | {"ENABLE_CPU_PINNING": torch.get_num_threads() > 1})
    return lambda inputs: compiled(inputs)[0]

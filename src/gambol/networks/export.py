"""Exports a network to the two ONNX graphs that generation runs."""

import io
import logging
import tempfile
import warnings
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from gambol.modelfile import ModelFile
from gambol.networks import build_network
from gambol.networks.base import Network


class _Embed(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, vectors: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.embed(vectors, ids, None)


class _Denoise(nn.Module):
    def __init__(self, network: Network, padded: bool) -> None:
        super().__init__()
        self.network, self.padded = network, padded

    def forward(
        self,
        noisy: Tensor,
        time: Tensor,
        memory: Tensor,
        summary: Tensor,
        known: Tensor,
        frame_mask: Tensor,
    ) -> Tensor:
        return self.network.denoise(
            noisy, time, memory, summary, known, None, frame_mask if self.padded else None
        )


def _trace(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
    axes = {name: {1: "tokens"} for name in ("vectors", "ids", "memory")}
    axes |= {name: {1: "frames"} for name in ("noisy", "known", "frame_mask", "clean")}
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a second where torch.export takes half a minute.
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            stream,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: axes[name] for name in [*inputs, *outputs] if name in axes},
            opset_version=20,
            dynamo=False,
        )
    return stream.getvalue()


def _quantised(graph: bytes) -> bytes:
    logging.disable(logging.WARNING)  # the quantiser advises on the root logger
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "int8.onnx")
            # Seven-bit weights cannot overflow the 16-bit sums of x86 CPUs without VNNI.
            quantize_dynamic(
                onnx.load_from_string(graph),
                path,
                ["MatMul"],
                per_channel=True,
                reduce_range=True,
                weight_type=QuantType.QInt8,
            )
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


@torch.no_grad()
def export_graphs(model: ModelFile) -> dict[str, bytes]:
    """Each graph takes one clip, with any number of tokens and frames."""
    method = model.method
    network = build_network(method, model.weights).eval()
    condition = {
        "vectors": torch.zeros(1, 5, method.text_width),
        "ids": torch.zeros(1, 5, dtype=torch.int64),
    }
    memory, summary = network.embed(condition["vectors"], condition["ids"], None)
    noisy = torch.zeros(1, 12 * method.frames_per_token, model.sample_width)
    inputs = {"noisy": noisy, "time": torch.zeros(1), "memory": memory, "summary": summary}
    inputs |= {"known": noisy > 0, "frame_mask": noisy[..., 0] == 0}
    graphs = {
        "embed": _trace(_Embed(network), condition, ["memory", "summary"]),
        "denoise": _trace(_Denoise(network, padded=not method.takes_masks), inputs, ["clean"]),
    }
    return (
        {name: _quantised(graph) for name, graph in graphs.items()}
        if method.precision == "int8"
        else graphs
    )

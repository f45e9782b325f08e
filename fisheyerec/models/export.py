"""Exporting a checkpoint for inference: as ONNX, or as float16 weights."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path
from fisheyerec.models.checkpoint import load_network, read_checkpoint, save_checkpoint
from fisheyerec.models.network import FishEyeRecNet

UNSTATED_SPREAD = (0.15, 0.2, 0.015, 0.015)  # for a network that predicts none


class Reader(nn.Module):
    """The network as `calibrate` and the ONNX file run it."""

    def __init__(self, network: FishEyeRecNet) -> None:
        super().__init__()
        self.network = network

    @classmethod
    def load(cls, checkpoint: Path, device: torch.device | str = "cpu") -> "Reader":
        network = load_network(checkpoint, device)
        if not isinstance(network, FishEyeRecNet):
            raise FisheyeError(f"{checkpoint}: holds a baseline, which only `evaluate method=rong` runs")
        return cls(network).eval()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        """Map RGB in 0..1 (B, 3, S, S) to the lens (B, 4), its spread (B, 4) and any parsing logits (B, C, P, P).

        The spread is the expected absolute error of the `wide` code: see `LensCoding`.
        """
        network, config = self.network, self.network.config
        lens, outputs, _, features = network.estimate(image)
        if config.uncertainty and config.coding.kind == "wide":
            spread = torch.exp(outputs[:, 4:] - 1) * network.estimator.scale
        else:
            spread = 0 * lens + lens.new_tensor(UNSTATED_SPREAD)
        return (lens, spread, network.parsing.classifier(features)) if network.parsing else (lens, spread)


def export_half(checkpoint: Path, output: Path) -> None:
    """Write float16 weights, without the optimiser's state or the run's paths."""
    notes = read_checkpoint(checkpoint)[0]["notes"]
    kept = {key: value for key, value in notes.items() if key != "config"}
    save_checkpoint(output, load_network(checkpoint), kept, half=True)


def export_onnx(checkpoint: Path, output: Path) -> None:
    """Write a graph from `image` to `lens`, `spread` and `parsing` (a baseline's `bins`), for any batch size."""
    network = load_network(checkpoint).to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    reader: nn.Module = network
    size, names = network.config.size, ["bins"]
    if isinstance(network, FishEyeRecNet):
        reader, names = Reader(network).eval(), ["lens", "spread", "parsing"][: 3 if network.parsing else 2]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            reader,
            (torch.zeros(2, 3, size, size),),
            input_names=["image"],
            output_names=names,
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _store_exact_halves(model.graph)
    for item in (model.graph, *model.graph.node, *model.graph.initializer, *model.graph.value_info):
        del item.metadata_props[:]  # stack traces, with the exporting machine's paths
    with atomic_path(output) as scratch:
        scratch.write_bytes(model.SerializeToString())


def _store_exact_halves(graph: onnx.GraphProto) -> None:
    """Store weights in float16 where that loses nothing. The runtime widens them once, on loading."""
    for weight in graph.initializer:
        values = onnx.numpy_helper.to_array(weight)
        if values.dtype == np.float32 and values.size > 256 and np.array_equal(values.astype(np.float16), values):
            name = weight.name
            weight.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))

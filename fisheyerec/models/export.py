"""Exporting a checkpoint for inference: as ONNX, or as float16 weights."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from fisheyerec.io.atomic import atomic_path
from fisheyerec.models.checkpoint import load_network, read_checkpoint, save_checkpoint
from fisheyerec.models.interface import LensNetwork


class _Reader(nn.Module):
    """Makes `read` the forward pass, which is what the exporter traces."""

    def __init__(self, network: LensNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network.read(image).values())


def export_half(checkpoint: Path, output: Path) -> None:
    """Write float16 weights, without the optimiser's state or the run's paths."""
    notes = read_checkpoint(checkpoint)[0]["notes"]
    kept = {key: value for key, value in notes.items() if key != "config"}
    save_checkpoint(output, load_network(checkpoint), kept, half=True)


def export_onnx(checkpoint: Path, output: Path) -> None:
    """Write a graph from `image` to the network's named outputs (see `models.outputs`), for any batch size."""
    network = load_network(checkpoint).to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    example = torch.zeros(2, 3, network.config.size, network.config.size)
    names = list(network.read(example))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Reader(network).eval(),
            (example,),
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

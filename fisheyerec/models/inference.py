"""The fast path for batches of which only the lens is wanted."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from fisheyerec.models.devices import has_bfloat16
from fisheyerec.models.network import FishEyeRecNet


def lens_reader(network: FishEyeRecNet, compiled: bool = False) -> Callable[[Tensor], Tensor]:
    """Return a function from RGB in 0..1 (B, 3, S, S) to [k1, k2, u0, v0] (B, 4). It takes `network` over.

    Convolutions run in bfloat16 where the hardware has it. `compiled` replays a CUDA graph for each batch size.
    """
    device = next(network.parameters()).device
    bfloat16 = has_bfloat16(device)  # asked here, because a compiled graph cannot ask CUDA
    network.eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in network.modules():
        if (
            bfloat16
            and isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear)
            and layer is not network.estimator.output
        ):
            layer.bfloat16()  # once, and not by autocast on every call

    def estimate(images: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, bfloat16):
            return network.estimate(images.contiguous(memory_format=torch.channels_last)).lens

    run = torch.compile(estimate, mode="reduce-overhead", fullgraph=True, dynamic=False) if compiled else estimate
    return torch.inference_mode()(lambda images: run(images).clone())  # a CUDA graph reuses its output's memory

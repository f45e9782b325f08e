"""The two layers that every part of the network is built from."""

from torch import nn


def convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True), nn.BatchNorm2d(outputs))


def deconvolution(inputs: int, outputs: int, factor: int) -> nn.Sequential:
    """Upsample by `factor`, which is 1 or even."""
    if factor == 1:
        return convolution(inputs, outputs)  # a deconvolution of stride 1 is a convolution
    layer = nn.ConvTranspose2d(inputs, outputs, 2 * factor, factor, factor // 2)
    return nn.Sequential(layer, nn.ReLU(inplace=True), nn.BatchNorm2d(outputs))

"""A running average of the weights, which is less noisy than the last step's."""

from copy import deepcopy

import torch

from fisheyerec.models.checkpoint import Network

EARLY_SHARE = 10  # early in a run it spans a tenth of the steps so far, so that the first weights are soon forgotten


class WeightAverage:
    def __init__(self, network: Network, span: int) -> None:
        """`span` is about how many steps are averaged."""
        self.network, self.span = deepcopy(network).eval().requires_grad_(False), span
        self.averaged, self.live = (
            [value for value in one.state_dict().values() if value.is_floating_point()]
            for one in (self.network, network)
        )

    def update(self, step: int) -> None:
        """Take in the weights after `step`, which counts from 0."""
        torch._foreach_lerp_(self.averaged, self.live, max(EARLY_SHARE / (step + EARLY_SHARE), 1 / self.span))

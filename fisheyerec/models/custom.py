"""Someone's own network, named in a config, with all that training, evaluation and export need around it."""

from dataclasses import dataclass

from torch import Tensor, nn

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models import Pinhole
from fisheyerec.models.coder import LensCoder
from fisheyerec.models.config import LensCoding
from fisheyerec.models.interface import LensNetwork
from fisheyerec.models.network import UNSTATED_SPREAD, Prediction
from fisheyerec.models.rectification_layer import RectificationLayer
from fisheyerec.models.settings import build_named


class LensRegressor(nn.Module):
    """The parent of a network that `model._target_` names. The other `model.` settings go to its constructor.

    `forward` maps RGB in 0..1 (B, 3, S, S) to (B, 4): the lens, as offsets from the protocol's mean lens in units of
    its spread (`model.coding`). So zeros are a fair first answer.

    >>> class Linear(LensRegressor):
    ...     def __init__(self, grid=8):
    ...         super().__init__()
    ...         self.layers = nn.Sequential(nn.AdaptiveAvgPool2d(grid), nn.Flatten(), nn.Linear(3 * grid**2, 4))
    ...     def forward(self, image):
    ...         return self.layers(image)
    """


@dataclass(frozen=True)
class CustomConfig:
    _target_: str
    size: int
    coding: LensCoding
    arguments: dict[str, object]


class CustomNet(LensNetwork):
    config: CustomConfig

    def __init__(self, config: CustomConfig) -> None:
        super().__init__()
        self.config = config
        self.regressor = build_named(config._target_, LensRegressor, config.arguments)
        self.estimator = LensCoder(config.coding, config.size)
        self.rectification = RectificationLayer()

    def _outputs(self, image: Tensor) -> Tensor:
        outputs = self.regressor(image.contiguous())  # in the layout that `Tensor.view` expects
        if not isinstance(outputs, Tensor) or outputs.shape[1:] != (4,):
            raise FisheyeError(f"{self.config._target_} must return one tensor of shape (B, 4)")
        return outputs.float()

    def read(self, image: Tensor) -> dict[str, Tensor]:
        lens = self.estimator.decode(self._outputs(image))
        return {"lens": lens, "spread": 0 * lens + lens.new_tensor(UNSTATED_SPREAD)}

    def forward(self, image: Tensor, view: Pinhole) -> Prediction:
        """Estimate the lens of images (B, 3, S, S), and rectify them into `view`."""
        outputs = self._outputs(image)
        lens = self.estimator.decode(outputs)
        return Prediction(lens, outputs, self.rectification(image, lens, view), None, None, None)

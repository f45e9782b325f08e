"""The `wide` network: one pass gives the lens, gravity, their uncertainty, a parsing, and maps of what to trust.

A ConvNeXt's stages are fused into one token per 16 x 16 pixels. Attention lets every token see the whole picture,
since a lens shows in how distant parts relate. The tokens then vote for the lens, and are decoded into the maps.
"""

from dataclasses import dataclass

import timm
import torch
from timm.layers import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional

from fisheyerec.errors import FisheyeError
from fisheyerec.models.base import STRIDE, load_stages
from fisheyerec.models.devices import full_precision
from fisheyerec.models.interface import LensNetwork
from fisheyerec.models.outputs import WIDE_LABELS

TOKEN_STRIDE = 16
DROP_PATH = 0.1
CODE_MEAN, CODE_SCALE = (-0.75, 0.7, 0.0, 0.0), (0.4, 0.45, 0.02, 0.02)
VOTE_WIDTH, VOTE_GROUPS = 512, 8
LOG_WHITENER_RANGE, LOG_DOWN_ERROR_RANGE = (-3, 6), (-3, 5)


@dataclass(frozen=True)
class WideConfig:
    kind: str = "wide"  # tells a checkpoint of this network from the others'
    base: str = "convnext_pico.d1_in1k"  # a timm model with stages at strides 4, 8, 16 and 32
    size: int = 320
    width: int = 192  # of a token
    depth: int = 5
    heads: int = 6


class AttentionBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = _two_layers(width, 3 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        """Map tokens (B, T, width) to the same."""
        parts = self.qkv(self.norm1(tokens)).chunk(3, 2)
        query, key, value = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.out(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp(self.norm2(tokens))


class Upsampling(nn.Module):
    """Doubles the resolution, with the detail of the base's stage at that resolution."""

    def __init__(self, coarse_width: int, skip_width: int, width: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse_width, 4 * width, 1)
        self.skip = nn.Conv2d(skip_width, width, 1)
        self.mix = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        """Map (B, coarse_width, H, W) and (B, skip_width, 2H, 2W) to (B, width, 2H, 2W)."""
        joined = functional.pixel_shuffle(self.coarse(coarse), 2) + self.skip(skip)
        return functional.gelu(self.mix(functional.gelu(joined)))


class WideNet(LensNetwork):
    config: WideConfig
    positions: Tensor
    mean: Tensor
    deviation: Tensor
    code_mean: Tensor
    code_scale: Tensor

    def __init__(self, config: WideConfig, base_weights: str | None = None) -> None:
        super().__init__()
        if config.size % STRIDE:
            raise FisheyeError(f"the image size must be a multiple of {STRIDE}, not {config.size}")
        if config.width % config.heads:
            raise FisheyeError(f"model.width must be a multiple of model.heads, {config.heads}, not {config.width}")
        self.config, width = config, config.width
        self.base = load_stages(config.base, base_weights, drop_path_rate=DROP_PATH)
        widths = self.base.feature_info.channels()  # type: ignore[union-attr, operator]
        if self.base.feature_info.reduction() != [4, 8, 16, 32]:  # type: ignore[union-attr, operator]
            raise FisheyeError(f"model.base={config.base} needs four stages, at strides 4 to 32, as a ConvNeXt has")
        width4, width8, width16, width32 = widths
        self.norms = nn.ModuleList(LayerNorm2d(channels) for channels in widths)

        self.from8 = nn.Conv2d(width8, width, 2, stride=2)
        self.from16 = nn.Conv2d(width16, width, 1)
        self.from32 = nn.Conv2d(width32, 4 * width, 1)
        self.place = _two_layers(3, width, width)
        blocks = [AttentionBlock(width, config.heads) for _ in range(config.depth)]
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(width))

        self.up8 = Upsampling(width, width8, 64)
        self.up4 = Upsampling(64, width4, 32)
        self.parsing = nn.Conv2d(64, len(WIDE_LABELS), 1)
        self.maps = nn.Conv2d(32, 3, 1)
        self.fields = nn.Linear(width, 5)  # each token's ray and gravity: only a training loss reads it

        self.votes = nn.Linear(width, VOTE_WIDTH)
        self.weights = nn.Linear(width, VOTE_GROUPS)
        self.hidden = nn.Sequential(nn.Linear(VOTE_WIDTH, VOTE_WIDTH), nn.GELU())
        self.output = nn.Linear(VOTE_WIDTH, 4 + 3)
        self.doubt = _two_layers(VOTE_WIDTH, 128, 4 + 6 + 1)
        for last in (self.output, self.doubt[-1]):
            nn.init.normal_(last.get_parameter("weight"), std=1e-3)
            nn.init.zeros_(last.get_parameter("bias"))

        constants = {
            "positions": _token_positions(config.size // TOKEN_STRIDE),
            "mean": torch.tensor(timm.data.IMAGENET_DEFAULT_MEAN).view(3, 1, 1),
            "deviation": torch.tensor(timm.data.IMAGENET_DEFAULT_STD).view(3, 1, 1),
            "code_mean": torch.tensor(CODE_MEAN),
            "code_scale": torch.tensor(CODE_SCALE),
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        """Map RGB in 0..1 (B, 3, S, S), letterboxed, to the outputs that `models.outputs` lists for `wide`."""
        return self._outputs_and_tokens(image)[0]

    def with_fields(self, image: Tensor) -> dict[str, Tensor]:
        """Add `fields` (B, 5, S / 16, S / 16), which teach each token its own ray and gravity."""
        outputs, tokens = self._outputs_and_tokens(image)
        side = image.shape[-1] // TOKEN_STRIDE
        return outputs | {"fields": self.fields(tokens).transpose(1, 2).unflatten(2, (side, side)).float()}

    def _outputs_and_tokens(self, image: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        stages = self.base((image - self.mean) / self.deviation)
        stage4, stage8, stage16, stage32 = (norm(stage) for norm, stage in zip(self.norms, stages, strict=True))
        fused = self.from8(stage8) + self.from16(stage16) + functional.pixel_shuffle(self.from32(stage32), 2)
        tokens = self.blocks(fused.flatten(2).transpose(1, 2) + self.place(self.positions))

        features8 = self.up8(tokens.transpose(1, 2).unflatten(2, fused.shape[2:]), stage8)
        dense = {"maps": self.maps(self.up4(features8, stage4)).float(), "parsing": self.parsing(features8).float()}
        return self._camera(tokens) | dense, tokens

    def read(self, image: Tensor) -> dict[str, Tensor]:
        return self(image)

    def _camera(self, tokens: Tensor) -> dict[str, Tensor]:
        """Pool tokens (B, T, width) into the lens, gravity, and the uncertainty of both."""
        votes = functional.gelu(self.votes(tokens)).unflatten(2, (VOTE_GROUPS, -1))
        vote_logits = self.weights(tokens)
        with full_precision(tokens.device):  # bfloat16 would quantise the lens
            pooled = (votes.float() * vote_logits.float().softmax(1)[..., None]).sum(1)
            hidden = self.hidden(pooled.flatten(1))
            code, down = self.output(hidden).split([4, 3], 1)
            log_diagonal, below_diagonal, log_down_error = self.doubt(hidden).split([4, 6, 1], 1)
            # The offsets make an untrained network answer with the mean lens, upright, and about as unsure as it is.
            row_scale = (log_diagonal + 1).clamp(*LOG_WHITENER_RANGE).exp()
            return {
                "code": self.code_mean + self.code_scale * code,
                "whitener": row_scale[..., None] * _unit_lower_triangle(below_diagonal) / self.code_scale,
                "down": functional.normalize(torch.stack([down[:, 0], down[:, 1] + 1, down[:, 2]], 1), dim=1),
                "down_error": (log_down_error[:, 0] + 2).clamp(*LOG_DOWN_ERROR_RANGE).exp(),
            }


def _two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def _token_positions(count: int) -> Tensor:
    """Return x, y and the radius (count * count, 3) of each token, on a canvas from -2 to 2."""
    centres = (2 * torch.arange(count) + 1 - count) * 2 / count
    x, y = torch.meshgrid(centres, centres, indexing="xy")
    return torch.stack([x, y, torch.hypot(x, y)], -1).reshape(-1, 3)


def _unit_lower_triangle(below: Tensor) -> Tensor:
    """Arrange (B, 6), row by row, under the unit diagonal of (B, 4, 4)."""
    a, b, c, d, e, f = below.unbind(1)
    one, zero = torch.ones_like(a), torch.zeros_like(a)
    rows = [[one, zero, zero, zero], [a, one, zero, zero], [b, c, one, zero], [d, e, f, one]]
    return torch.stack([torch.stack(row, 1) for row in rows], 1)

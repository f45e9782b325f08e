"""Model-labelled parsing for panoramas: a small head on frozen DINOv2 features, fitted to labelled photos."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from safetensors import SafetensorError
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from fisheyerec.data.panorama_lines import sphere
from fisheyerec.data.sources import (
    ANNOTATIONS,
    OTHER,
    Source,
    SourceFile,
    ade20k_root,
    find_photos,
    panorama_labels,
    pictures_less_labels,
    wide_channels,
)
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lens_models import Pinhole
from fisheyerec.geometry.rotations import rotation_matrix
from fisheyerec.io.image_writing import write_picture
from fisheyerec.io.picture import Picture
from fisheyerec.models.devices import mixed_precision
from fisheyerec.models.outputs import WIDE_LABELS

BASE = "vit_small_patch14_dinov2.lvd142m"
CELLS = 32  # patches along a view's side
LAYERS = (-4, -1)
HEAD_STEPS, HEAD_BATCH, HEAD_RATE = 1000, 8192, 2e-3
VIEWS = [(yaw, 0) for yaw in range(0, 360, 60)] + [(yaw, pitch) for yaw in (30, 150, 270) for pitch in (-45, 45)]
HALF_TANGENT = 1.1  # of a view
READ_SIZE, LABEL_SIZE = (2048, 1024), (512, 256)
SURE = 0.5


def load_base(weights: Path | None) -> VisionTransformer:
    """Download DINOv2, or read timm's `model.safetensors` of it."""
    try:
        overlay = {"file": str(weights)} if weights else None
        base = timm.create_model(BASE, True, pretrained_cfg_overlay=overlay, dynamic_img_size=True)
    except (OSError, RuntimeError, SafetensorError) as error:
        raise FisheyeError(f"cannot load {weights or 'timm/' + BASE}; give timm/{BASE}'s file as --weights") from error
    assert isinstance(base, VisionTransformer)
    return base


class Teacher:
    def __init__(self, base: VisionTransformer, device: torch.device) -> None:
        self.base, self.device = base.to(device).eval(), device
        self.side = CELLS * base.patch_embed.patch_size[0]
        hidden = nn.Linear(len(LAYERS) * base.embed_dim, 256)
        self.head = nn.Sequential(nn.Dropout(0.2), hidden, nn.GELU(), nn.Linear(256, len(WIDE_LABELS))).to(device)
        view = Pinhole.centred(self.side, self.side, self.side / 2 / HALF_TANGENT)
        turns = [rotation_matrix(yaw, pitch, 0) for yaw, pitch in VIEWS]
        rays = view.unproject(pixel_grid(self.side, self.side))[0]
        self.to_views = [sphere(*READ_SIZE).project(rays @ turn.T)[0].astype(np.float32) for turn in turns]
        # Each label's place in each view, from -1 to 1. A view counts for most at its middle.
        around = sphere(*LABEL_SIZE).unproject(pixel_grid(*LABEL_SIZE))[0]
        in_views = torch.tensor(np.stack([around @ turn for turn in turns]), dtype=torch.float32, device=device)
        lateral, depth = in_views.split([2, 1], -1)
        self.from_views = lateral / depth.clamp(min=1e-3) / HALF_TANGENT
        self.trust = ((1 - self.from_views.abs().amax(-1)).clamp(min=0) * (depth[..., 0] > 0))[:, None]

    def fit(self, photos: Sequence[Source], complete: Sequence[str] = ()) -> None:
        """Fit the head. In photos whose names start with one of `complete`, what is unlabelled is "other"."""
        examples = [self._examples(photo, complete) for photo in tqdm(photos, unit="photo", disable=None)]
        features, channels = (torch.cat(parts) for parts in zip(*examples, strict=True))
        if not len(channels):
            raise FisheyeError("the photos have no labelled pixel to learn from")
        optimizer = torch.optim.AdamW(self.head.parameters(), HEAD_RATE, weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, HEAD_STEPS)
        for _ in tqdm(range(HEAD_STEPS), unit="step", disable=None):
            chosen = torch.randint(len(channels), (HEAD_BATCH,), device=self.device)
            with mixed_precision(self.device):
                loss = functional.cross_entropy(self.head(features[chosen].float()), channels[chosen])
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        self.head.eval()

    @torch.no_grad()
    def label(self, panorama: np.ndarray) -> np.ndarray:
        """Map uint8 RGB (H, 2H, 3) to labels of LABEL_SIZE: ADE20K's numbers, OTHER, or 0 where it is unsure."""
        panorama = cv2.resize(panorama, READ_SIZE, interpolation=cv2.INTER_AREA)
        views = [cv2.remap(panorama, to, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP) for to in self.to_views]
        chances = self.head(self._features(np.stack(views)).float()).softmax(-1).mT.unflatten(2, (CELLS, CELLS))
        chances = functional.grid_sample(chances, self.from_views, padding_mode="border", align_corners=False)
        votes = (chances * self.trust).sum(0)
        best, channel = (votes / votes.sum(0).clamp(min=1e-6)).max(0)
        numbers = np.array([OTHER, *WIDE_LABELS[1:]], np.uint8)
        return numbers[channel.cpu().numpy()] * (best > SURE).cpu().numpy()

    def _examples(self, photo: Source, complete: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Return the features (N, C) and the parsing's channel (N,) of a photo's labelled patches."""
        image, labels = photo.load()
        assert labels is not None
        labels = cv2.resize(labels, (CELLS, CELLS), interpolation=cv2.INTER_NEAREST_EXACT).ravel()
        if Path(photo.name).name.startswith(tuple(complete)):
            labels[labels == 0] = OTHER
        channels = torch.from_numpy(wide_channels()[labels]).to(self.device)
        features = self._features(cv2.resize(image, (self.side, self.side))[None])[0]
        return features[channels >= 0], channels[channels >= 0]

    @torch.no_grad()
    def _features(self, images: np.ndarray) -> Tensor:
        """Map uint8 RGB (B, side, side, 3) to bfloat16 (B, CELLS * CELLS, C)."""
        normalised = (images / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
        batch = torch.tensor(normalised, dtype=torch.float32, device=self.device).permute(0, 3, 1, 2)
        with mixed_precision(self.device):
            layers = self.base.forward_intermediates(
                batch, list(LAYERS), norm=True, output_fmt="NLC", intermediates_only=True
            )
        assert isinstance(layers, list)
        return torch.cat(layers, -1).bfloat16()


def label_panoramas(
    root: Path, photos: Path, most_photos: int, complete: Sequence[str], weights: Path | None, device: torch.device
) -> int:
    """Label those panoramas under `root` that have no labels yet, and return their number."""
    if not (ade20k_root(photos) / ANNOTATIONS).is_dir():
        raise FisheyeError(f"{photos}: has no {ANNOTATIONS} folder; the photos need labels, in ADE20K's layout")
    examples = find_photos(photos, "training")
    waiting = [path for path in pictures_less_labels(root) if not panorama_labels(root, path).exists()]
    if not waiting:
        return 0
    torch.manual_seed(0)
    teacher = Teacher(load_base(weights), device)
    evenly = np.linspace(0, len(examples) - 1, min(most_photos, len(examples))).round().astype(int)
    teacher.fit([examples[index] for index in evenly.tolist()], complete)
    for path in tqdm(waiting, unit="panorama", disable=None):
        image, _ = SourceFile(path, panorama=True).load()
        write_picture(panorama_labels(root, path), Picture(teacher.label(image), "L"))
    return len(waiting)

"""What the docs' examples take for granted: toy files by name, toy variables, and toy settings for long runs."""

from functools import partial

import numpy as np
import torch
from timm.models.vision_transformer import VisionTransformer

import fisheyerec
from fisheyerec.cli import experiments
from fisheyerec.cli.hydra_config import Composer, compose_config
from fisheyerec.data.fixed_set import is_synthesised_set
from fisheyerec.models.checkpoint import build_network, save_checkpoint
from fisheyerec.training import teacher
from tests.helpers import WIDE, photograph, save_picture, smooth_noise, write_clip
from tests.rigs import dual_lens, tilted

LENS = WIDE.resized(400, 300)
SMALL_MODEL = {"base": "test_resnet", "hidden": 8, "decoder_widths": [8] * 5, "estimator_widths": [8] * 8}
SMALL_WIDE = {"base": "test_convnext", "width": 24, "depth": 1}


def photo(path):
    save_picture(path, photograph(LENS))


def clip(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_clip(path, [photograph(LENS)] * 2)


def mask(path):
    save_picture(path, photograph(LENS)[..., 0] // 64)


def lens_file(path, format="json"):
    fisheyerec.write_lens(LENS, path, format)


def camera_chain(path):
    lens_file(path, "kalibr")
    path.write_text(path.read_text() + path.read_text().replace("cam0", "cam1"))


def noise(path, size=(64, 64)):
    save_picture(path, np.roll(smooth_noise(*size), sum(str(path).encode()) % 50, 1))


def labels(path):
    save_picture(path, smooth_noise(64, 64, 1) // 64)


def checkpoint(path):
    model = compose_config("train", ["data=paper", "data.size=64"])["model"] | SMALL_MODEL
    save_checkpoint(path, build_network(model), {})


def folder(files):
    def make(path):
        for name, write in files.items():
            write(path / name)

    return make


def pairs(path):
    for name in ("train/1.png", "train/2.png", "test/1.png", "test/2.png"):
        noise(path / "data" / name)
        save_picture(path / "gt" / name, smooth_noise(64, 64)[::-1])


ade20k = folder(
    {f"images/{split}/{number}.jpg": noise for split in ("training", "validation") for number in (1, 2)}
    | {f"annotations/{split}/{number}.png": labels for split in ("training", "validation") for number in (1, 2)}
)
panoramas = folder({f"{number}.jpg": partial(noise, size=(128, 64)) for number in (1, 2)})

# Each is made when an example names it, unless an earlier command on the page has made it.
FILES = {
    **dict.fromkeys(["photo.jpg", "a.jpg", "b.jpg"], photo),
    **dict.fromkeys(["clip.mp4", "ceiling.mp4"], clip),
    **dict.fromkeys(["DCIM", "clips"], folder({"1.mp4": clip})),
    **dict.fromkeys(["ADEChallengeData2016", "data/ADEChallengeData2016", "PHOTOS"], ade20k),
    **dict.fromkeys(["panoramas", "PANORAMAS"], panoramas),
    "SNAPSHOTS": folder({"1.jpg": noise, "2.jpg": noise}),
    "images": folder({"1.jpg": photo}),
    "masks": folder({"1.png": mask}),
    "two_circles.jpg": lambda path: save_picture(path, tilted(dual_lens())),
    "lens.json": lens_file,
    "hints.json": lambda path: path.write_text('{"reject": [[310, 220]]}'),
    "camchain.yaml": camera_chain,
    "CAMERAS": folder({"one/1.jpg": photo, "one/camera.json": lens_file}),
    "dataset": pairs,
    "model.safetensors": checkpoint,
}


def variables():
    """The names that a Python block may use without defining them."""
    image = photograph(LENS)
    return {
        "fisheyerec": fisheyerec,
        "image": image,
        "mask": image[..., 0] // 64,
        "ids": image[..., 0] // 64,
        "points": np.array([[200.0, 150.0]]),
        "boxes": np.array([[150.0, 100.0, 250.0, 200.0]]),
        "features": torch.zeros(2, 3, 64, 64),
        "parameters": torch.tensor([[26.0, -1.0, 31.5, 31.5]] * 2),
    }


def shrink_teacher(monkeypatch, steps=1):
    """Let a tiny untrained network stand in for DINOv2."""
    base = partial(VisionTransformer, 32, 4, embed_dim=16, depth=4, num_heads=2)
    monkeypatch.setattr(teacher, "load_base", lambda weights: base())
    for name, value in {"CELLS": 8, "HEAD_BATCH": 64, "HEAD_STEPS": steps}.items():
        monkeypatch.setattr(teacher, name, value)


def shrink_runs(monkeypatch):
    """Cut every run to a step or two, after its settings have been composed and checked as they are written."""
    compose, runs = Composer.job, experiments.training_runs

    def job(composer, overrides):
        made = compose(composer, overrides)
        values = made.values
        if composer.command == "train":
            steps = 1 + (values["steps"] > 10_000)  # so that an example can extend a run
            values |= {
                "steps": steps,
                "batch_size": 2,
                "validation_samples": 1,
                "compile": "none",
                "base_weights": None,
            }
            values["data"]["workers"] = 0
            if not is_synthesised_set(values["data"]["root"]):
                values["data"] |= {"size": 64, "view_size": 64}
                values["model"]["size"] = 64
            small = SMALL_WIDE if values["model"].get("kind") == "wide" else SMALL_MODEL
            values["model"] |= {key: value for key, value in small.items() if key in values["model"]}
        elif composer.command == "synthesize":
            values |= {split: min(values[split], 2) for split in ("training", "validation")}
        else:
            values["limit"] = 2
        return made

    shrink_teacher(monkeypatch)
    monkeypatch.setattr(Composer, "job", job)
    monkeypatch.setattr(experiments, "training_runs", lambda settings: list(runs(settings))[:1])
    monkeypatch.setattr(experiments, "UNTRAINED", ("mean",))
    monkeypatch.setattr(experiments, "ON_CAMERAS", ("mean",))

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_t

from fisheyerec import FisheyeError
from fisheyerec.cli.hydra_config import compose_config
from fisheyerec.data.sources import OTHER
from fisheyerec.data.stream import Stream
from fisheyerec.io.image_reading import read_picture
from fisheyerec.models.checkpoint import build_network, load_network, read_checkpoint
from fisheyerec.training.average import WeightAverage
from fisheyerec.training.chords import even_chords
from fisheyerec.training.distributed import World
from fisheyerec.training.loop import train
from fisheyerec.training.losses import Objective
from fisheyerec.training.optimizers import learning_rate
from fisheyerec.training.step import Stepper
from fisheyerec.training.teacher import label_panoramas
from fisheyerec.training.wide_losses import code_errors, probe, surprise
from tests.helpers import TINY, save_picture, train_config
from tests.toy_inputs import SMALL_WIDE, shrink_teacher

CPU = torch.device("cpu")
SMALL = ["experiment=wide", *(f"model.{name}={value}" for name, value in SMALL_WIDE.items())]


@pytest.fixture(scope="module")
def batch():
    return Stream(train_config(*SMALL).data, "training", 0, CPU).batch(range(8))


def test_the_recipe_builds_the_shipped_network():
    model = compose_config("train", ["experiment=wide"])["model"]
    assert build_network(model).config == load_network("wide").config


def test_the_rate_holds_and_then_falls_to_a_floor():
    optimizer = train_config(*SMALL).optimizer
    rates = [learning_rate(optimizer, step, 10_000) for step in (300, 3000, 6500, 9999)]
    assert rates == pytest.approx([8e-4, 8e-4, 4e-4, 8e-6])


def test_lines_are_straight_under_the_true_code_and_bend_under_another(batch):
    code, probes = batch.cues.code, probe(batch, even_chords(24))
    bend, ray = code_errors(code, batch, probes)
    assert bend.median() < 0.15 and ray.median() < 0.15
    assert code_errors(code + torch.tensor([0, 0.3, 0, 0]), batch, probes)[0].median() > 2


def test_the_uncertainty_is_a_student_likelihood_and_a_photos_ignores_the_focal_length():
    generator = torch.Generator().manual_seed(0)
    whiteners = torch.rand(5, 4, 4, generator=generator).tril() + torch.eye(4)
    errors, shapes = torch.randn(5, 4, generator=generator), torch.linalg.inv(whiteners.mT @ whiteners).numpy()
    for knows_focal, known in ((True, slice(4)), (False, slice(1, 4))):
        ours = surprise(whiteners, errors, torch.tensor(knows_focal)).numpy()
        theirs = [multivariate_t(shape=shapes[i, known, known], df=4).logpdf(errors[i, known]) for i in range(5)]
        assert np.ptp(ours + theirs) < 1e-4


def test_every_loss_falls_on_a_fixed_batch(batch):
    config = train_config(*SMALL, "steps=30", "optimizer.warmup_steps=0", "optimizer.learning_rate=2e-3")
    torch.manual_seed(0)
    stepper = Stepper(build_network(config.model), config, World(0, 1, CPU))
    first, *_, last = (stepper(batch, step) for step in range(config.steps))
    assert len(first) == 11 and [name for name in first if not last[name] < first[name]] == []


def test_the_step_is_one_graph(batch):
    config = train_config(*SMALL)
    objective = torch.compile(Objective(build_network(config.model), config.loss), backend="eager", fullgraph=True)
    assert objective(batch, torch.ones(()))[0].isfinite()


def test_the_average_follows_at_once_and_then_slowly():
    network = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
    average = WeightAverage(network, 100)
    for step, weight, averaged in ((0, 1, 1), (10, 3, 2), (5000, 102, 3)):
        network.weight.fill_(weight)
        average.update(step)
        assert average.network.weight.item() == pytest.approx(averaged)


def test_a_killed_run_resumes_to_the_same_average(tmp_path, monkeypatch):
    config = train_config(*SMALL, "steps=3", "checkpoint_every=2", "validation_samples=1", "data.size=32")
    whole = read_checkpoint(train(replace(config, output_dir=str(tmp_path / "whole"))))[1]
    config, step = replace(config, output_dir=str(tmp_path / "killed")), Stepper.__call__
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Stepper, "__call__", lambda self, batch, at: sys.exit() if at == 2 else step(self, batch, at))
        train(config)
    resumed = read_checkpoint(train(config))[1]
    assert all(torch.equal(resumed[name], value) for name, value in whole.items())
    best = load_network(tmp_path / "killed/best.safetensors").output.weight
    assert torch.equal(best, whole["network.output.weight"]) and not torch.equal(best, whole["live.output.weight"])


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("data=paper", "data=lenses"),
        ("data.size=72", "multiple of 32"),
        ("model.heads=5", "model.heads"),
        ("model.base=test_resnet", "four stages"),
        ("+loss.extra.own={_target_:torch.nn.L1Loss}", "loss.extra"),
    ],
)
def test_what_wide_cannot_train_on_gets_one_line(cli, setting, words):
    assert cli("train", *TINY, *SMALL, setting).refused(words)


def test_the_teacher_labels_panoramas_as_the_photos_are_labelled(tmp_path, monkeypatch):
    shrink_teacher(monkeypatch, steps=40)
    upper = np.broadcast_to(np.arange(64)[:, None] < 32, (64, 128))
    picture = np.where(upper[..., None], (90, 140, 255), (120, 60, 20)).astype(np.uint8)
    for name, flip in (("sky1", 1), ("sky2", -1)):
        save_picture(tmp_path / f"photos/images/training/{name}.png", picture[::flip])
        save_picture(tmp_path / f"photos/annotations/training/{name}.png", upper[::flip].astype(np.uint8) * 3)
    save_picture(tmp_path / "around/site/1.png", picture)
    arguments = tmp_path / "around", tmp_path / "photos", 10, ["sky"], None, CPU
    assert [label_panoramas(*arguments) for _ in range(2)] == [1, 0]
    labels = read_picture(tmp_path / "around/annotations/site/1.png").pixels
    assert (labels[:100] == 3).mean() > 0.95 and (labels[156:] == OTHER).mean() > 0.95
    with pytest.raises(FisheyeError, match="need labels"):
        label_panoramas(tmp_path / "around", tmp_path / "around/site", *arguments[2:])

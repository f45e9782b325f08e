import json
import sys
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fisheyerec import FisheyeError
from fisheyerec.evaluation.scoring import Scores
from fisheyerec.models.checkpoint import load_network, read_checkpoint
from tests.helpers import TINY

OWN_CODE = """
from torch import nn
from fisheyerec.models.custom import LensRegressor

class Linear(LensRegressor):
    def __init__(self, grid=2):
        super().__init__()
        self.layers = nn.Sequential(nn.AdaptiveAvgPool2d(grid), nn.Flatten(), nn.Linear(3 * grid**2, 4))
    def forward(self, image):
        return self.layers(image)

class Constant(nn.Module):
    def __init__(self, value):
        super().__init__()
        self.value = value
    def forward(self, prediction, batch):
        return 0 * prediction.lens.sum() + self.value
"""
OWN_NETWORK = ["model=custom", "model._target_=own_code.Linear", "data=paper", "steps=1"]


@pytest.fixture
def train(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("own_code.py").write_text(OWN_CODE)
    return lambda *arguments: cli("train", *TINY, *OWN_NETWORK, *arguments)


def logged(folder, tag):
    return [event.value for event in EventAccumulator(folder).Reload().Scalars(tag)]


def test_a_named_network_and_loss_are_trained_saved_and_noticed(train):
    term = "+loss.extra.own={_target_:own_code.Constant,value:3,weight:%d}"
    for weight in (0, 2):
        assert train("+model.grid=3", term % weight, f"output_dir={weight}").status == 0
    assert logged("2", "loss/own") == [3] and logged("2", "loss/total")[0] == pytest.approx(
        logged("0", "loss/total")[0] + 6
    )
    assert load_network("2/last.safetensors").regressor.layers[2].in_features == 27
    assert train("+model.grid=3", term % 1, "output_dir=2").refused("loss.extra.own.weight")


def test_a_checkpoint_cannot_have_just_anything_called(tmp_path):
    coding = {"kind": "linear", "mean": [0] * 4, "scale": [1] * 4}
    model = {"_target_": "os.mkdir", "size": 64, "coding": coding, "arguments": {"path": str(tmp_path / "made")}}
    save_file({}, tmp_path / "net", {"fisheyerec": json.dumps({"version": 1, "model": model, "notes": {}})})
    with pytest.raises(FisheyeError, match="LensRegressor"):
        load_network(tmp_path / "net")
    assert not (tmp_path / "made").exists()


def test_the_best_checkpoint_outlasts_worse_ones_and_a_resume(train, monkeypatch):
    psnrs = iter([10, 14, 12, 13, 9, 8])  # the last is the best one's, scored again on the new samples
    monkeypatch.setattr("fisheyerec.training.validation.Validator._score", lambda *_: stated(next(psnrs)))

    def stated(psnr):
        return Scores([{"psnr": psnr}], examples=[{"input": torch.zeros(4, 4, 3, dtype=torch.uint8).numpy()}])

    for steps, samples, best in ((3, 1, 2), (4, 1, 2), (5, 2, 5)):
        assert train(f"steps={steps}", "validate_every=1", f"validation_samples={samples}").status == 0
        assert read_checkpoint(Path("outputs/train/best.safetensors"))[0]["notes"]["step"] == best
    assert logged("outputs/train", "training/learning_rate")[0] == pytest.approx(5e-4 / 41)
    assert min(logged("outputs/train", "training/samples_per_second")) > 0
    Path("outputs/train/last.safetensors").unlink()
    assert train().refused("best.safetensors")


def test_a_sweep_gives_each_job_its_folder_and_its_config(cli, train):
    assert train("seed=1,2").refused("--multirun")
    assert train("--multirun", "seed=range(1,3)", "hydra.sweep.dir=sweep").status == 0
    saved = Path("sweep/seed=2/.hydra/config.yaml")
    assert yaml.safe_load(saved.read_text())["seed"] == 2 and Path("sweep/seed=1/last.safetensors").exists()
    assert cli("evaluate", "method=none", "limit=1", "data.size=64", "output_dir=sweep/seed=2").status == 0
    again = ["train", "--config-dir", saved.parent, "--config-name", "config", "steps=2"]
    assert cli(*again, "seed=3").refused("seed") and yaml.safe_load(saved.read_text())["seed"] == 2
    assert cli(*again).status == 0 and read_checkpoint(Path("sweep/seed=2/last.safetensors"))[0]["notes"]["step"] == 2


def test_cfg_shows_a_users_experiment_and_runs_nothing(cli):
    Path("my (new) configs/experiment").mkdir(parents=True)
    Path("my (new) configs/experiment/mine.yaml").write_text("# @package _global_\nsteps: 7\n")
    settings = "+experiment=mine", "+tag=a", "output_dir=runs/${tag}"
    shown = yaml.safe_load(cli("train", "--config-dir", "my (new) configs", *settings, "--cfg", "job", "--resolve").out)
    assert (shown["steps"], shown["output_dir"], shown["model"]["size"]) == (7, "runs/a", 224)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("model.base=resnet5O", "resnet50"),
        ("model.base=vit_tiny_patch16_224", "convolutional"),
        ("model.base=swin_tiny_patch4_window7_224", "convolutional"),
        ("model.base=test_mambaout", "convolutional"),
        ("model.parsing=no", "true or false"),
        ("stepz=3", "did you mean steps"),
        ("+learning_rate=0.1", "optimizer.learning_rate"),
        ("+optimizer.momentum=0.9", "no setting optimizer.momentum"),
        ("hydra/launcher=joblib", "no effect"),
    ],
)
def test_a_setting_that_cannot_work_gets_a_line_that_helps(cli, setting, words):
    ran = cli("train", *TINY, setting)
    assert ran.refused(words) and "use +" not in ran.err

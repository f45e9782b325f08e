import json
import sys
from pathlib import Path
from urllib.error import URLError

import numpy as np
import pytest
import torch
from PIL import Image

from fisheyerec import write_lens
from fisheyerec.data.config import DataConfig
from fisheyerec.data.stream import synthesize_set
from fisheyerec.evaluation.extra_metrics import ExtraMetrics
from fisheyerec.geometry.classic import CLASSIC_TYPES, classic_lens
from fisheyerec.models.checkpoint import build_network, save_checkpoint
from tests.helpers import save_picture, smooth_noise, train_config

CPU = torch.device("cpu")
THEIRS = """
from fisheyerec.data.random_lenses import paper_lens

class Guess:
    def __init__(self, scale):
        self.scale = scale
    def __call__(self, image):
        return paper_lens(len(image), self.scale, -0.025)

def floats(image):
    return image / 255

def small(image):
    return image[::2, ::2]
"""


@pytest.fixture(scope="module")
def test_set(tmp_path_factory):
    root = tmp_path_factory.mktemp("samples") / "set"
    synthesize_set(DataConfig("paper", None, None, 64, 64, 1, 0, 0), root, {"training": 0, "validation": 6}, 0, CPU)
    return root


@pytest.fixture
def evaluate(cli, test_set, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("their_code.py").write_text(THEIRS)
    return lambda *settings: cli("evaluate", f"data.root={test_set}", "data.size=64", *settings)


def scores(ran, names=("psnr", "ssim", "mae")):
    assert ran.status == 0, ran.err
    return [json.loads(ran.out)[name] for name in names]


def test_saved_pictures_score_as_their_method_did_and_are_tested_in_the_report(cli, evaluate):
    oracle = scores(evaluate("method=oracle", "save_pictures=true", "output_dir=runs/oracle"))
    Path("runs/oracle/pictures/result/000002.png").rename("runs/oracle/pictures/result/000002_out.png")
    folder = "method=pictures", "results=runs/oracle/pictures/result"
    assert scores(evaluate(*folder, "label='[x]'", "output_dir=runs/folder")) == oracle
    assert scores(evaluate("method=numpy.copy", "output_dir=runs/copy")) == scores(evaluate("method=none"))
    text = Path(cli("report", "runs", "--against", "numpy.copy").out.strip()).read_text()
    (row,) = [line for line in text.splitlines() if line.startswith(r"| \[x\] | PSNR |")]
    assert text.count("Table 1") == 1 and row.endswith("| 100% | 0.031 |")  # six wins of six: p = 2 / 2^6
    assert cli("report", "runs", "--against", "nobody").refused("nobody", "oracle")

    assert evaluate(*folder, "save_pictures=true", "output_dir=runs/oracle").refused("inputs")
    save_picture("runs/oracle/pictures/result/000001.png")
    assert evaluate(*folder).refused("000001.png", "96x64", "64x64")
    Path("runs/oracle/pictures/result/000005.png").unlink()
    assert evaluate(*folder).refused("000005")


def test_a_folder_that_no_evaluation_made_is_not_replaced(evaluate):
    mine = save_picture("pictures/mine.png")
    assert evaluate("method=none", "save_pictures=true", "output_dir=.").refused("pictures") and mine.exists()


def test_a_callable_may_answer_with_a_lens(evaluate):
    names = "psnr", "bend", "ray"
    assert scores(evaluate("method=their_code.Guess", "+arguments.scale=1.075"), names) == scores(
        evaluate("method=mean"), names
    )


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("method=their_code.floats", "uint8"),
        ("method=their_code.small", "32x32"),
        ("method=their_code.Guess", "scale"),
        ("method=their_code.absent", "cannot import"),
        ("results=.", "method=pictures"),
        ("metrics=[ms_ssim]", "176 px"),
        ("metrics=[niqe]", "unknown metric"),
    ],
)
def test_a_method_or_metric_that_cannot_be_scored_gets_one_line(evaluate, setting, words):
    assert evaluate(setting).refused(words)


@pytest.mark.parametrize("size", [64, 96])
def test_infer_makes_the_pictures_that_evaluate_scores(cli, evaluate, test_set, size):
    torch.manual_seed(0)
    network = build_network(train_config("data=paper", "model.base=test_resnet", f"model.size={size}").model)
    torch.nn.init.normal_(network.estimator.output.weight, std=3)  # a lens that depends on the picture
    save_checkpoint(Path("net.safetensors"), network, {})
    infer = ["infer", test_set / "validation/fisheye", "-o", "out", "--checkpoint", "net.safetensors"]
    assert cli(*infer, "--method", "network", "--batch-size", 4).status == 0
    ours = scores(evaluate("checkpoint=net.safetensors"))
    assert scores(evaluate("method=pictures", "results=out")) == pytest.approx(ours, abs=0.02)
    assert Image.open("out/000005_parsing.png").mode == "P" and cli(*infer).refused("--overwrite")


def test_infer_goes_on_after_a_bad_file_and_never_replaces_an_input(cli):
    save_picture("in/b.png")
    Path("in/a.png").write_text("no picture")
    assert cli("infer", "in", "--checkpoint", "compact").refused("a.png")
    assert Image.open("in_rectified/b.png").size == (96, 96)
    assert cli("infer", "in", "-o", "in", "--overwrite").refused("is an input")


def test_real_cameras_are_reported_by_lens_type(cli):
    for kind in CLASSIC_TYPES:
        write_lens(classic_lens(kind, 160, 96, 64), f"cameras/{kind}/camera.json")
        save_picture(f"cameras/{kind}/1.png")
    assert cli("evaluate", "cameras=cameras", "method=mean", "save_pictures=true", "output_dir=runs/a").status == 0
    folder = "method=pictures", "results=runs/a/pictures/result"
    assert scores(cli("evaluate", "cameras=cameras", *folder, "output_dir=runs/b"), ["bend_median"]) == [None]
    text = Path(cli("report", "runs").out.strip()).read_text()
    assert "| Method | equidistant (1) | equisolid (1) | orthographic (1) | stereographic (1) |" in text
    assert "| mean | 0.00 / 0.00 |" in text  # the fixed guess is equidistant
    width, height = Image.open("runs/report/methods1.jpg").size
    assert height / width == pytest.approx(3 / 4, abs=0.07)  # four types by input, truth and two methods


def test_a_metric_whose_weights_cannot_be_had_says_so(evaluate, monkeypatch, tmp_path):
    def unreachable(*_, **__):
        raise URLError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr("torch.hub.download_url_to_file", unreachable)
    assert evaluate("method=none", "metrics=[lpips]").refused("lpips", "alexnet", tmp_path)
    monkeypatch.setitem(sys.modules, "torchmetrics.image", None)
    assert evaluate("method=none", "metrics=[fid]").refused("fid", '".[metrics]"')


def test_extra_metrics_are_perfect_on_the_truth_and_worse_on_a_shifted_picture(monkeypatch):
    from torchmetrics.image import fid

    class Colours(torch.nn.Module):
        def forward(self, image):
            return image[..., :20].float().mean((2, 3))

    # Small untrained networks stand in for those that would be downloaded.
    torch.manual_seed(0)
    widths = [(3, 64), (64, 192), (192, 384), (384, 256), (256, 256)]
    convolutions = dict(zip((0, 3, 6, 8, 10), (torch.nn.Conv2d(*pair, 1, 2) for pair in widths), strict=True))
    alexnet = torch.nn.Sequential(*(convolutions.get(index, torch.nn.ReLU()) for index in range(12)))
    monkeypatch.setattr("torchmetrics.functional.image.lpips._get_tv_model_features", lambda *_: alexnet)
    distance = fid.FrechetInceptionDistance
    monkeypatch.setattr(fid, "FrechetInceptionDistance", lambda **options: distance(Colours(), **options))
    pictures, found = [np.roll(smooth_noise(176, 176), 30 * index, 0) // index for index in range(1, 4)], []
    for shift in (0, 20):
        metrics = ExtraMetrics(["ms_ssim", "lpips", "fid"], 176, 3, CPU)
        rows = [metrics(np.roll(one, shift, 1), one) for one in pictures]
        found.append(rows[0] | metrics.of_the_set())
    assert found[0] == pytest.approx({"ms_ssim": 1, "lpips": 0, "fid": 0}, abs=2e-3)
    assert found[1]["ms_ssim"] < 0.9 and found[1]["lpips"] > 1e-5 and found[1]["fid"] > 1

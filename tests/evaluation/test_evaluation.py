import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from fisheyerec import Pinhole, distort, write_lens
from fisheyerec.data.random_lenses import paper_lens
from fisheyerec.evaluation.baselines import bukhari, outline, zhang
from fisheyerec.evaluation.lens_metrics import lens_errors
from fisheyerec.geometry.lens_models import Division
from fisheyerec.geometry.lens_models.division import fit_division
from tests.helpers import SHARED, TINY, WIDE, needs_shared, photograph, smooth_noise


def summary(ran):
    assert ran.status == 0, ran.err
    return json.loads(ran.out.splitlines()[-1])


def test_bend_ignores_zoom_and_ray_does_not():
    near, far = Pinhole.centred(640, 480, 400.0), Pinhole.centred(640, 480, 800.0)
    assert max(lens_errors(WIDE, WIDE).values()) < 0.01
    assert lens_errors(near, far)["bend"] < 0.02 and lens_errors(near, far)["ray"] > 10
    assert lens_errors(WIDE, near)["bend"] > 10


@pytest.mark.parametrize("baseline", [bukhari, zhang])
def test_an_arc_baseline_recovers_a_known_division_model(baseline):
    truth = Division(640, 480, 320.0, 320.0, 326.0, 235.0, (-0.3,))
    found = baseline.estimate(photograph(truth))
    assert found.k[0] / found.fx**2 == pytest.approx(-0.3 / 320**2, rel=0.04)
    assert lens_errors(truth, found)["bend"] < 1
    assert np.isfinite(baseline.estimate(np.zeros((64, 64, 3), np.uint8)).k[0])


def test_the_outline_alone_gives_the_lens():
    truth = paper_lens(256, 1.1, -0.08, 0.01, -0.015)
    image = distort(np.full((256, 256, 3), 200, np.uint8), truth, fov=np.degrees(2 * np.arctan(128 / 96)))
    assert outline.estimate(image).fx == pytest.approx(truth.fx, rel=0.02)


def test_rong_learns_to_recover_a_known_coefficient():
    import torch

    from fisheyerec.data.stream import Stream
    from fisheyerec.models.checkpoint import build_network
    from fisheyerec.training.distributed import World
    from fisheyerec.training.step import Stepper
    from tests.helpers import train_config

    config, cpu = (
        train_config(
            "experiment=rong", "steps=40", "model.hidden=64", "optimizer.warmup_steps=0", "optimizer.learning_rate=2e-3"
        ),
        torch.device("cpu"),
    )
    torch.manual_seed(0)
    network, batch = build_network(config.model), next(Stream(config.data, "training", 0, cpu).first(4, 4))[1]
    stepper = Stepper(network, config, World(0, 1, cpu))
    for step in range(config.steps):
        stepper(batch, step)
    torch.testing.assert_close(
        network.read(batch.fisheye)["division"], fit_division(*batch.parameters.T[:2] / 64), atol=0.25, rtol=0
    )


def test_methods_rank_as_they_should_and_write_their_files(cli):
    methods = ("none", "mean", "bukhari", "zhang", "outline", "oracle")
    psnr = {
        name: summary(cli("evaluate", f"method={name}", "limit=3", f"output_dir={name}"))["psnr"] for name in methods
    }
    assert psnr["none"] + 1 < min(psnr["mean"], psnr["bukhari"], psnr["zhang"])
    assert psnr["mean"] + 4 < psnr["outline"] < psnr["oracle"] + 1
    assert len(Path("mean/per_image.csv").read_text().splitlines()) == 4 and Image.open("mean/sheet.png").size == (
        768,
        768,
    )


def test_the_shipped_network_beats_a_fixed_guess_and_reports_parsing(cli):
    network, mean = (
        summary(cli("evaluate", f"method={name}", "data=lenses", "limit=12")) for name in ("network", "mean")
    )
    assert network["bend"] < mean["bend"] / 2 and 0 < network["miou"] < 1 and mean["miou"] is None


def test_a_file_name_stays_text_in_the_csv(cli):
    Path("=photos").mkdir()
    Image.fromarray(smooth_noise()).save("=photos/a.png")
    summary(cli("evaluate", "method=none", "data.root==photos", "limit=1", "output_dir=out"))
    assert next(csv.DictReader(Path("out/per_image.csv").read_text().splitlines()))["source"] == "'=photos/a.png"


@pytest.mark.parametrize("case", ["frame", "inner", "pooled", "pinhole"])
def test_a_folder_of_cameras_is_scored(cli, case):
    write_lens(WIDE, "cameras/one/camera.json")
    for index in range(3):
        cv2.imwrite(f"cameras/one/{index}.png", photograph(WIDE))
    scores = summary(cli("evaluate", "cameras=cameras", "method=auto", f"case={case}", "frames=1"))
    assert scores["images"] == 1 and scores["bend_median"] < 0.6


@needs_shared
@pytest.mark.slow
# The mean lens's score swings with the lenses drawn: its reference, from 138 images, has a standard error of 0.35.
@pytest.mark.parametrize(("method", "psnr", "slack"), [("none", 8.4, 0.5), ("mean", 13.6, 1), ("oracle", 28.6, 0.5)])
def test_the_paper_protocols_reference_rows(cli, method, psnr, slack):
    scores = summary(cli("evaluate", f"method={method}", f"data.root={SHARED / 'scenes'}", "limit=275"))
    assert scores["psnr"] == pytest.approx(psnr, abs=slack)


def test_the_report_has_every_table_and_figure(cli):
    for name, switch in (("full", "seed=0"), ("no_parsing", "model.parsing=false")):
        cli("train", *TINY, "data=paper", "steps=1", switch, f"output_dir={name}")
        summary(
            cli(
                "evaluate",
                f"checkpoint={name}/last.safetensors",
                f"label=net_{name}",
                "data.size=64",
                "limit=3",
                f"output_dir=runs/{name}",
            )
        )
    summary(cli("evaluate", "method=mean", "label='<b>|x'", "data.size=64", "limit=3", "output_dir=runs/mean"))
    text = Path(cli("report", "runs").out.strip()).read_text()
    assert all(
        part in text
        for part in ("Table 1", "Table 2", "lens type", "| net_full | net_no_parsing |", r"\<b\>\|x", "15.02")
    )
    assert {path.name for path in Path("runs/report").iterdir()} == {"report.md", "methods1.jpg", "parsing1.jpg"}


def test_only_scores_of_one_test_set_share_a_table(cli):
    for name, method, view_size in (("a", "none", 32), ("b", "mean", 32), ("c", "mean", 96)):
        settings = "data=lenses", "data.size=64", f"data.view_size={view_size}", "limit=2"
        summary(cli("evaluate", f"method={method}", f"label=run{name}", *settings, f"output_dir=runs/{name}"))
    _, first, second, _ = Path(cli("report", "runs").out.strip()).read_text().split("\n## ")
    assert "runa" in first and "runb" in first and "runc" not in first and "runc" in second


def test_reproduce_scores_again_when_the_test_set_changes(cli, monkeypatch):
    monkeypatch.setattr("fisheyerec.cli.experiments.training_runs", lambda _: [("net", [*TINY, "steps=1"])])
    for limit in (2, 3):
        text = Path(cli("reproduce", f"limit={limit}").out.strip()).read_text()
        assert f"{limit} images" in text and text.count("Table 1") == 1


@pytest.mark.slow
def test_reproduce_goes_from_nothing_to_the_report(cli):
    every_run = ",".join(f"'{setting}'" for setting in [*TINY, "steps=1"])
    ran = cli("reproduce", f"every_run=[{every_run}]", "seeds=[0]", "limit=2")
    assert "lenses_no_parsing_loss_0" in Path(ran.out.strip()).read_text()

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fisheyerec import Fisheye, FisheyeError, RectificationLayer
from fisheyerec.data.config import DataConfig
from fisheyerec.data.recipes import Recipes
from fisheyerec.data.stream import Stream
from fisheyerec.data.synthesis import Synthesizer, collate
from tests.helpers import smooth_noise

PAPER = DataConfig("paper", None, None, 64, 64, 0.5, 1, 0)
LENSES = replace(PAPER, protocol="lenses")


def samples(config, numbers, split="training", seed=0, device="cpu"):
    return next(Stream(config, split, seed, torch.device(device)).batches([numbers]))[1]


@pytest.fixture
def ade(tmp_path):
    root = tmp_path / "ADEChallengeData2016"
    for split in ("training", "validation"):
        for kind in ("images", "annotations"):
            (root / kind / split).mkdir(parents=True)
        for index, mode in enumerate(["RGB", "L"]):
            Image.fromarray(smooth_noise(120, 90) // 2 + 100).convert(mode).save(
                root / "images" / split / f"{index}.jpg"
            )
            Image.fromarray(smooth_noise(120, 90, 1) // 128 * 149 + 1).save(
                root / "annotations" / split / f"{index}.png"
            )
    return root


@pytest.mark.parametrize("config", [PAPER, LENSES], ids=lambda config: config.protocol)
def test_a_sample_depends_only_on_seed_and_number(config):
    together, alone = samples(config, [4, 5]), samples(config, [5])
    for field, single in zip(together, alone, strict=True):
        torch.testing.assert_close(field[1], single[0], atol=1e-4, rtol=1e-5)
    assert not torch.equal(samples(config, [5], seed=1).lens, alone.lens)


def test_the_true_lens_undoes_the_paper_protocol(ade):
    batch = samples(replace(PAPER, root=str(ade.parent)), range(8))
    restored = RectificationLayer()(batch.fisheye, batch.parameters, batch.view())
    assert (restored - batch.target)[..., 8:-8, 8:-8].abs().mean() < 0.005
    assert batch.fisheye[..., 0, 0].max() == 0 and set(batch.labels.unique().tolist()) == {0, 1, 150}
    scale, shape = batch.parameters[:, 0] / 24, batch.parameters[:, 1] / batch.parameters[:, 0]
    assert 0.9 <= scale.min() <= scale.max() <= 1.25 and -0.16 <= shape.min() <= shape.max() <= 0.11


def test_a_photos_outline_never_shows_in_the_lenses_protocol(ade):
    recipes = Recipes(replace(LENSES, root=str(ade)), "training", 0)
    for recipe in (recipes[number] for number in range(60)):
        lens = Fisheye(64, 64, *recipe["lens"][:4], tuple(recipe["lens"][4:8]))
        corners = (np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) * recipe["frame"] + 63) / 2
        x, y, z = recipe["to_source"] @ lens.unproject(corners)[0].T
        assert (x / z > 0).all() and (x / z < recipe["texels"].shape[1] - 1).all()
        assert (y / z > 0).all() and (y / z < recipe["texels"].shape[0] - 1).all()


def test_the_lenses_protocol_covers_the_cameras_people_have(tmp_path):
    for name in "ab":
        Image.fromarray(smooth_noise(128, 64)).save(tmp_path / f"{name}.png")
    batch = samples(replace(LENSES, panoramas=str(tmp_path)), range(150))
    circle, (width, height) = batch.lens[:, 8], batch.frame.T
    assert (width > height).any() and (width < height).any() and (width == height).any()
    assert (
        (circle == 180).any() and circle[circle < 180].max() > 100 and ((batch.lens[:, 4] - 1 / 3).abs() < 0.01).any()
    )
    assert batch.fisheye.isfinite().all() and not batch.labels.any()


@pytest.mark.parametrize("config", [PAPER, LENSES], ids=lambda config: config.protocol)
def test_synthesis_stays_on_its_device(config):
    recipe = {
        key: value.to("meta") for key, value in collate([Recipes(config, "training", 0)[0]]).items() if key != "name"
    }
    assert all(field.is_meta for field in Synthesizer(config).to("meta")(recipe))


@pytest.mark.parametrize("protocol", ["paper", "lenses"])
def test_a_synthesised_set_reads_back(cli, ade, protocol):
    settings = [
        f"data={protocol}",
        "data.size=64",
        "data.view_size=64",
        "training=3",
        "validation=2",
        "output_dir=sét (1)",
    ]
    assert cli("synthesize", f"data.root={ade}", *settings).status == 0
    config = replace(PAPER, protocol=protocol)
    stored, fresh = (samples(replace(config, root=root), [0, 1], "validation") for root in ("sét (1)", str(ade)))
    for left, right in zip(stored, fresh, strict=True):
        torch.testing.assert_close(left, right, atol=0.003, rtol=0)
    assert cli("synthesize", *settings).refused("exists")


def test_a_set_of_format_1_opens():
    batch = samples(replace(PAPER, root=str(Path(__file__).parent / "set_v1"), size=16), [0], "validation")
    restored = RectificationLayer()(batch.fisheye, batch.parameters, batch.view())
    assert (restored - batch.target)[..., 4:-4, 4:-4].abs().mean() < 0.1 and batch.labels.any()


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("images/training/1.jpg", lambda path: path.write_bytes(path.read_bytes()[:700])),
        ("annotations/training/1.png", lambda path: path.unlink()),
        ("annotations/training/1.png", lambda path: Image.new("L", (5, 5)).save(path)),
        ("annotations/training/1.png", lambda path: Image.new("L", (120, 90), 200).save(path)),
    ],
)
def test_a_bad_file_is_named(ade, file, damage):
    damage(ade / file)
    with pytest.raises(FisheyeError, match=file):
        samples(replace(PAPER, root=str(ade)), [0, 1])


@pytest.mark.parametrize("part", ["set/validation", "set/validation/fisheye", "."])
def test_part_of_a_synthesised_set_is_not_taken_for_photos(cli, part):
    assert cli("synthesize", "data.size=64", "training=1", "validation=2", "output_dir=set").status == 0
    assert cli("evaluate", "method=none", f"data.root={part}").refused("synthesised set", "data.root=")


@pytest.mark.parametrize(
    ("names", "root", "is_photos"),
    [
        (["data/train/{}.jpg", "gt/train/{}.jpg"], ".", False),
        (["trainA/{}.jpg", "trainB/{}.jpg"], ".", False),
        (["{}_fisheye.jpg", "{}_GT.png"], ".", False),
        (["images/{}.jpg", "labels/{}.png"], ".", False),
        (["distorted/{}.jpg", "ground_truth/{}.jpg"], ".", False),
        (["distorted/{}.jpg", "ground_truth/{}.jpg"], "distorted", False),
        (["distorted/{}.jpg", "ground_truth/{}.jpg"], "ground_truth", True),
        (["data/test/{}.jpg", "gt/test/{}.jpg"], "data/test", False),
        (["data/test/{}.jpg", "gt/test/{}.jpg"], "data", False),
        (["data/test/{}.jpg", "gt/test/{}.jpg"], "gt/test", True),
        (["test/A/{}.jpg", "test/B/{}.jpg"], "test/A", False),
        (["rome/{}.jpg", "paris/{}.jpg"], ".", True),
    ],
)
def test_a_folder_of_pairs_is_not_taken_for_photos(cli, names, root, is_photos):
    for path in (Path(name.format(index)) for name in names for index in range(3)):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (32, 32)).save(path)
    ran = cli("evaluate", "method=none", "data.size=64", "limit=1", f"data.root={root}")
    assert ran.status == 0 if is_photos else ran.refused("pairs")


def test_a_missing_root_is_named(cli):
    assert cli("synthesize", "data.root=nowhere").refused("nowhere")


@pytest.mark.cuda
@pytest.mark.parametrize("config", [PAPER, LENSES], ids=lambda config: config.protocol)
def test_cuda_makes_the_same_samples(config):
    assert (
        samples(config, range(4), device="cuda").fisheye.cpu() - samples(config, range(4)).fisheye
    ).abs().mean() < 2e-3

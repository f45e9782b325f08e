import json
import pickle
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fisheyerec import FisheyeError, RectificationLayer
from fisheyerec.data.batch import map_fields, rows_of
from fisheyerec.data.config import DataConfig
from fisheyerec.data.dice import Dice
from fisheyerec.data.rota import Rota
from fisheyerec.data.stream import Stream
from tests.helpers import smooth_noise

CPU, SET_V1 = torch.device("cpu"), Path(__file__).parent / "set_v1"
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
    torch.testing.assert_close(rows_of(together, 1), rows_of(alone, 0), atol=0.005, rtol=1e-5)  # one grey level
    assert not torch.equal(samples(config, [5], seed=1).parameters, alone.parameters)


def test_the_true_lens_undoes_the_paper_protocol(ade):
    batch = samples(replace(PAPER, root=str(ade.parent)), range(8))
    restored = RectificationLayer()(batch.fisheye, batch.parameters, batch.view())
    assert (restored - batch.target)[..., 8:-8, 8:-8].abs().mean() < 0.005
    assert batch.fisheye[..., 0, 0].max() == 0 and set(batch.labels.unique().tolist()) == {0, 1, 150}
    scale, shape = batch.parameters[:, 0] / 24, batch.parameters[:, 1] / batch.parameters[:, 0]
    assert 0.9 <= scale.min() <= scale.max() <= 1.25 and -0.16 <= shape.min() <= shape.max() <= 0.11


def test_the_paper_protocols_validation_lenses_are_the_released_ones():
    released = torch.tensor(
        json.loads((SET_V1 / "fisheye_set.json").read_text())["splits"]["validation"][0]["parameters"]
    )
    assert torch.equal(samples(replace(PAPER, size=16), [0], "validation").parameters[0], released)


@pytest.mark.parametrize("config", [PAPER, LENSES], ids=lambda config: config.protocol)
def test_a_small_pool_gives_the_same_samples_and_stays_small(config):
    numbers = [range(start, start + 2) for start in (0, 2, 4, 6, 8, 0)]
    roomy, tight = (Stream(replace(config, size=16, cache_gb=gb), "training", 0, CPU) for gb in (1, 0))
    torch.testing.assert_close(
        *([batch for _, batch in one.batches(numbers)] for one in (roomy, tight)), atol=0, rtol=0
    )
    assert sum(tight.samples.pool.slot_counts) <= 8


def test_batches_drawn_together_as_on_a_gpu_are_the_same():
    numbers, stream = [[0, 1], [4, 5], [2]], Stream(replace(LENSES, size=16), "training", 0, CPU)
    names, apart = zip(*stream.batches(numbers), strict=True)
    stream.samples.round_size = 4
    same_names, together = zip(*stream.batches(numbers), strict=True)
    assert names == same_names
    torch.testing.assert_close(together, apart, atol=0.005, rtol=1e-5)


def test_a_copy_for_a_worker_has_a_pool_of_its_own():
    stream = Stream(replace(PAPER, size=16), "training", 0, CPU)
    batch, copy = stream.batch([0]), pickle.loads(pickle.dumps(stream))
    assert not len(copy.samples.pool.texels) and torch.equal(copy.batch([0]).fisheye, batch.fisheye)


def test_a_rota_keeps_to_its_window_and_its_weights():
    rota, rng = Rota(np.array([1.0, 3] * 50), 10, 100, seed=0), np.random.default_rng(0)
    chosen = rota.choose(np.arange(10_000), rng.random(10_000))
    assert max(len(set(part)) for part in np.split(chosen, 50)) <= 11 and len(set(chosen)) == 100
    assert (chosen % 2).mean() == pytest.approx(0.75, abs=0.04)


def test_dice_are_uniform_and_independent():
    values = Dice(torch.arange(4000), [0]).uniform(count=100).flatten(1)
    assert 0 < values.min() < values.max() < 1 and (values.mean(0) - 0.5).abs().max() < 0.02
    assert (torch.corrcoef(torch.cat([values[1:], values[:-1]], 1).T) - torch.eye(200)).abs().max() < 0.08


@pytest.mark.parametrize("config", [PAPER, LENSES], ids=lambda config: config.protocol)
def test_drawing_and_painting_never_read_from_the_device(config):
    batch = samples(config, [0, 1], device="meta")  # whose tensors hold no values to wait for
    map_fields(lambda field: field.is_meta or pytest.fail("a field is on the host"), batch)


@pytest.mark.parametrize("config", [PAPER, LENSES], ids=lambda config: config.protocol)
def test_painting_is_one_graph(config, monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="eager"))
    compiled = Stream(config, "training", 0, CPU, compiled=True).batch([0, 1])
    torch.testing.assert_close(compiled, samples(config, [0, 1]))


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
    torch.testing.assert_close(stored, fresh._replace(cues=stored.cues), atol=0.003, rtol=0)
    assert cli("synthesize", *settings).refused("exists")


def test_a_set_of_format_1_opens():
    batch = samples(replace(PAPER, root=str(SET_V1), size=16), [0], "validation")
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

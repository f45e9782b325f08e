import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from fisheyerec import FisheyeError, RectificationLayer
from fisheyerec.data.dataset import FisheyeDataset
from fisheyerec.data.pair_lenses import fit_lenses
from fisheyerec.data.pairs import find_pairs
from fisheyerec.evaluation.scoring import to_uint8
from tests.helpers import TINY, save_picture, smooth_noise


def write_pairs(root, fisheye, truth, numbers=(1, 2)):
    for number in numbers:
        save_picture(root / fisheye.format(number), np.full((16, 24, 3), number, np.uint8))
        save_picture(root / truth.format(number), np.full((16, 24, 3), 100 + number, np.uint8))


def numbers_in(root, split):
    """Return the pairs' numbers, having checked that each has its own ground truth."""
    samples = FisheyeDataset(root, split, protocol="pairs", size=16).stream.samples
    found = [[int(half.max()) for half in samples.read(index)[1]] for index in range(len(samples))]
    assert all(truth == 100 + number for number, truth in found)
    return sorted(number for number, _ in found)


@pytest.mark.parametrize(
    ("fisheye", "truth"),
    [
        ("data/SPLIT/{}.png", "gt/SPLIT/{}.png"),
        ("dataset/SPLIT/A/{}.png", "dataset/SPLIT/B/{}.png"),
        ("SPLITA/3a{}_b.png", "SPLITB/3a{}_b.png"),
        ("SPLIT/{}_fisheye.png", "SPLIT/{}_GT.bmp"),
        ("data/SPLIT/scene{}/1.png", "ground_truth/SPLIT/scene{}/1.png"),
    ],
)
def test_published_layouts_are_paired_and_split(tmp_path, fisheye, truth):
    for split, numbers in (("train", (1, 2, 3)), ("test", (4, 5))):
        write_pairs(tmp_path, fisheye.replace("SPLIT", split), truth.replace("SPLIT", split), numbers)
    assert [numbers_in(tmp_path, split) for split in ("training", "validation", "test")] == [[1, 2, 3], [4, 5], [4, 5]]
    write_pairs(tmp_path, fisheye.replace("SPLIT", "val"), truth.replace("SPLIT", "val"), [6])
    assert [numbers_in(tmp_path, split) for split in ("validation", "test")] == [[6], [4, 5]]


def test_a_flow_stands_for_the_ground_truth(tmp_path):
    image = smooth_noise(16, 16)
    save_picture(tmp_path / "data/1.png", image)
    (tmp_path / "flow").mkdir()
    np.save(tmp_path / "flow/1.npy", np.moveaxis(np.mgrid[15:-1:-1, :16], 0, 2).astype(np.float32))
    assert np.array_equal(find_pairs(tmp_path)[0].load()[1], image[::-1])
    for photos in (tmp_path, tmp_path / "data"):
        with pytest.raises(FisheyeError, match="data=pairs"):
            FisheyeDataset(photos)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda root: (root / "gt/2.png").unlink(), "2.png: has no ground truth"),
        (lambda root: save_picture(root / "gt/2.jpg"), "cannot tell which"),
        (lambda root: [save_picture(path) for path in root.rglob("*.png")], "copies of the fisheye"),
        (lambda root: (root / "gt").rename(root / "more"), "holds no pairs"),
    ],
)
def test_pairs_that_would_give_a_wrong_score_are_refused(tmp_path, damage, words):
    write_pairs(tmp_path, "data/{}.png", "gt/{}.png")
    damage(tmp_path)
    with pytest.raises(FisheyeError, match=words):
        numbers_in(tmp_path, "test")


def test_the_fitted_lens_is_the_one_that_made_the_pair():
    batch = FisheyeDataset(size=128).stream.batch(range(3))
    strong = torch.tensor([[88.0, -6, 64, 63]] * 3)  # as in PCN's sets, far from the paper's lenses
    assert (fit_lenses(batch.fisheye, batch.target) - batch.parameters).abs().max() < 1.5
    assert (fit_lenses(batch.target, RectificationLayer()(batch.target, strong, batch.view())) - strong).abs().max() < 1


def test_pairs_train_and_only_a_stranger_to_them_is_granted_a_zoom(cli):
    samples = FisheyeDataset(size=64)
    for root in ("seen", "unseen"):
        for index in range(2):
            sample = samples[index + 2 * len(root)]
            save_picture(f"{root}/data/{index}.png", to_uint8(sample.fisheye))
            save_picture(f"{root}/gt/{index}.png", to_uint8(sample.target[:, 12:-12, 12:-12]))
    assert cli("train", *TINY, "model.base=test_resnet", "data=pairs", "data.root=seen", "steps=1").status == 0
    evaluate, ours = ["evaluate", "data=pairs", "data.size=64"], "checkpoint=outputs/train/last.safetensors"
    assert cli(*evaluate, ours, "data.root=seen").refused("trained on these pairs")
    trained, fixed_guess, oracle, none = (
        json.loads(cli(*evaluate, method, "data.root=unseen").out)
        for method in (ours, "method=mean", "method=oracle", "method=none")
    )
    assert (trained["best_zoom"], fixed_guess["best_zoom"], trained["bend"], trained["images"]) == (
        False,
        True,
        None,
        2,
    )
    assert none["psnr"] < fixed_guess["psnr"] < oracle["psnr"] and oracle["psnr"] > 25
    assert "Table 1" in Path(cli("report", "outputs").out.strip()).read_text()


def test_the_dataset_has_a_length_batches_and_new_lenses_each_epoch():
    samples = FisheyeDataset(split="validation", size=32)
    batch, first = next(iter(DataLoader(samples, batch_size=2))), samples[0]
    assert len(samples) == 40 and batch.fisheye.shape == (2, 3, 32, 32) and batch.view().width == 32
    assert torch.equal(batch.lens.k[0], first.lens.k) and torch.equal(samples[-40].lens.k, first.lens.k)
    with pytest.raises(IndexError):
        samples[40]
    samples.set_epoch(1)
    assert torch.equal(samples[0].target, first.target) and not torch.equal(samples[0].lens.k, first.lens.k)
    assert [one.fisheye.shape for one in FisheyeDataset(Path(__file__).parent / "set_v1")] == [(3, 16, 16)]

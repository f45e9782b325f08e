import json
import math
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fisheyerec import FisheyeError
from fisheyerec.cli.hydra_config import CONFIGS, compose_config
from fisheyerec.data.batch import map_fields
from fisheyerec.data.protocols.lenses import LensesProtocol
from fisheyerec.data.stream import Stream
from fisheyerec.models.checkpoint import build_network, read_checkpoint
from fisheyerec.training.config import TrainConfig
from fisheyerec.training.distributed import World
from fisheyerec.training.loop import train
from fisheyerec.training.losses import Objective, geometric_losses, parsing_loss
from fisheyerec.training.optimizers import learning_rate
from fisheyerec.training.step import Stepper
from tests.helpers import TINY, smooth_noise, train_config

CPU = torch.device("cpu")


def first_batch(config, count=2, device=CPU):
    return next(Stream(config.data, "training", 0, device).first(count, count))[1]


@pytest.mark.parametrize("experiment", sorted(path.stem for path in (CONFIGS / "experiment").iterdir()))
def test_every_experiment_runs_a_step_without_leaving_its_device(experiment):
    config = train_config(f"experiment={experiment}")
    objective = Objective(build_network(config.model), config.loss).to("meta")
    total, _ = objective(map_fields(lambda field: field.to("meta"), first_batch(config)), torch.ones((), device="meta"))
    total.backward()
    assert all(parameter.grad.is_meta for parameter in objective.parameters() if parameter.requires_grad)


def test_the_paper_experiment_is_the_published_recipe():
    config = TrainConfig.from_dict(compose_config("train", ["experiment=paper"]))
    assert (config.optimizer.name, config.model["base"], config.data.size) == ("adagrad", "vgg16.tv_in1k", 256)
    rates = [learning_rate(config.optimizer, step, config.steps) for step in (0, 99_999, 100_000, 200_000)]
    assert rates == pytest.approx([1e-4, 1e-4, 1e-5, 1e-6])


def test_only_stage_two_adds_the_reconstruction_loss():
    config = train_config("data=paper")
    objective, batch = Objective(build_network(config.model), config.loss).eval(), first_batch(config)
    (one, losses), (two, _) = (objective(batch, torch.tensor(stage)) for stage in (0.0, 1.0))
    assert (two - one).item() == pytest.approx(config.loss.reconstruction * losses["reconstruction"].item(), rel=1e-3)


def test_losses_vanish_at_the_truth_and_without_labels():
    config = train_config("data=paper")
    batch, chords = first_batch(config), torch.rand(1, 20, 2, 2, generator=torch.Generator().manual_seed(0)) / 2 - 0.25
    assert max(geometric_losses(batch.parameters, batch, chords)) < 0.05
    assert min(geometric_losses(batch.parameters * torch.tensor([1.3, 1, 1, 1]), batch, chords)) > 0.5
    assert parsing_loss(torch.randn(2, 150, 8, 8), torch.zeros(2, 64, 64, dtype=torch.long)) == 0


@pytest.mark.parametrize(
    ("overrides", "steps"),
    [([], 24), pytest.param(["experiment=paper", "base_weights=imagenet"], 30, marks=pytest.mark.slow)],
    ids=["compact", "paper"],
)
def test_every_loss_falls_on_a_fixed_batch(overrides, steps):
    config = train_config(*overrides, f"steps={steps}", f"stage_one_steps={steps // 3}", "optimizer.warmup_steps=0")
    torch.manual_seed(0)
    stepper, batch = (
        Stepper(build_network(config.model, config.base_weights), config, World(0, 1, CPU)),
        first_batch(config, 4),
    )
    history = [stepper(batch, step) for step in range(steps)]
    for name, first in history[0].items():
        assert max(losses[name] for losses in history[-3:]) < first, name


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    config = train_config("steps=4", "checkpoint_every=2", "stage_one_steps=3", "model.dropout=0.5", "data=paper")
    whole = read_checkpoint(train(replace(config, output_dir=str(tmp_path / "whole"))))[1]
    config, step = replace(config, output_dir=str(tmp_path / "killed")), Stepper.__call__
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(
            Stepper, "__call__", lambda self, batch, index: sys.exit() if index == 3 else step(self, batch, index)
        )
        train(config)
    resumed = read_checkpoint(train(config))[1]
    assert all(torch.equal(resumed[name], value) for name, value in whole.items())
    with pytest.raises(FisheyeError, match="another seed"):
        train(replace(config, seed=1))


def test_a_run_goes_on_only_with_the_settings_and_data_that_it_began_with(cli, tmp_path):
    (tmp_path / "photos").mkdir()
    for index in range(3):
        Image.fromarray(smooth_noise()).save(f"photos/{index}.png")
    run = ["train", *TINY, "data=paper", "steps=1", "data.root=photos"]
    assert cli(*run).status == 0
    for change in ("optimizer.learning_rate=0.1", "base_weights=imagenet", "stage_one_steps=7", "data.root=null"):
        assert cli(*run[: -1 if change.startswith("data") else None], change).refused(change.partition("=")[0])
    (tmp_path / "photos").rename("moved")
    assert cli(*run, "data.root=moved", "steps=2", "log_every=1").status == 0
    assert read_checkpoint(tmp_path / "outputs/train/last.safetensors")[0]["notes"]["step"] == 2
    (tmp_path / "moved/2.png").unlink()
    assert cli(*run, "data.root=moved").refused("data.root")


def test_a_run_from_before_a_setting_existed_resumes(tmp_path):
    config = train_config("steps=1", "data=paper", "model.base=test_resnet", f"output_dir={tmp_path}")
    description, tensors = read_checkpoint(path := train(config))
    del description["notes"]["config"]["optimizer"]["beta2"]
    save_file({name: value.clone() for name, value in tensors.items()}, path, {"fisheyerec": json.dumps(description)})
    assert read_checkpoint(train(replace(config, steps=2)))[0]["notes"]["step"] == 2


def test_a_run_says_when_its_protocol_has_changed_under_it(cli, monkeypatch):
    run = ["train", *TINY, "data=lenses", "validation_samples=0"]
    with monkeypatch.context() as patch:
        patch.setattr(LensesProtocol, "revision", 0)
        assert cli(*run, "steps=1").status == 0
    assert "earlier release" in cli(*run, "steps=2").err
    assert "earlier release" not in cli(*run, "steps=3").err


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(tmp_path, monkeypatch):
    config = train_config("steps=1", "checkpoint_every=1", "data=paper", f"output_dir={tmp_path}")
    good = train(config).read_bytes()
    monkeypatch.setattr("fisheyerec.training.step.learning_rate", lambda *_: math.inf)
    with pytest.raises(FisheyeError, match="finite"):
        train(replace(config, steps=5))
    assert (tmp_path / "last.safetensors").read_bytes() == good


def test_the_command_logs_stops_on_time_and_fine_tunes(cli, tmp_path):
    ran = cli("train", *TINY, "validation_samples=2", "max_minutes=0", "output_dir=a")
    assert ran.status == 0 and "procedurally drawn" in ran.err
    assert read_checkpoint(tmp_path / "a/last.safetensors")[0]["notes"]["step"] == 1
    tags = EventAccumulator("a").Reload().Tags()
    assert {"loss/parameters", "loss/reconstruction", "loss/parsing", "validation/psnr"} <= set(
        tags["scalars"]
    ) and tags["images"]
    cli(
        "train", *TINY, "steps=1", "seed=5", "optimizer.learning_rate=0", "init_from=a/last.safetensors", "output_dir=b"
    )
    first, second = (read_checkpoint(tmp_path / run / "last.safetensors")[1] for run in "ab")
    assert torch.equal(first["network.estimator.output.weight"], second["network.estimator.output.weight"])


@pytest.mark.parametrize(
    "override", ["stepz=3", "steps=many", "experiment=nope", "optimizer.name=sgd", "data.size=72", "log_every=0"]
)
def test_a_bad_setting_gets_one_line(cli, override):
    assert cli("train", *TINY, override).refused()


def test_two_ranks_train_together(tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--standalone",
    ]
    settings = [*TINY, "data=paper", "steps=2", "batch_size=4", "loss.parsing=0", f"output_dir={tmp_path}"]
    subprocess.run([*launch, "--local-addr=127.0.0.1", "-m", "fisheyerec", "train", *settings], check=True, timeout=200)
    notes = read_checkpoint(tmp_path / "last.safetensors")[0]["notes"]
    assert (notes["processes"], notes["samples"]) == (2, 8)


@pytest.mark.parametrize(
    "overrides", [[], pytest.param(["experiment=paper"], marks=pytest.mark.slow)], ids=["compact", "paper"]
)
def test_the_step_is_one_graph(overrides):
    config = train_config(*overrides)
    objective = torch.compile(Objective(build_network(config.model), config.loss), backend="eager", fullgraph=True)
    assert objective(first_batch(config), torch.ones(()))[0].isfinite()


@pytest.mark.cuda
@pytest.mark.parametrize("experiment", ["compact_short", "compact_paper", "wide"])
def test_a_cuda_step_never_waits_for_the_host(experiment):
    config = train_config(f"experiment={experiment}", "mixed_precision=true", "compile=none")
    cuda = torch.device("cuda")
    stepper = Stepper(build_network(config.model), config, World(0, 1, cuda))
    stream = Stream(config.data, "training", 0, cuda)
    stepper(stream.batch([0, 1]), 0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = stepper(stream.batch([2, 3]), 1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses["total"].isfinite()

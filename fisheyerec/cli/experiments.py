"""The list of runs and evaluations behind `fisheyerec reproduce`."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fisheyerec.cli.hydra_config import Composer, Job
from fisheyerec.errors import FisheyeError

ABLATIONS = {"full": [], "no_parsing_loss": ["loss.parsing=0"], "no_parsing": ["model.parsing=false"]}
UNTRAINED = ("none", "mean", "outline", "oracle", "bukhari", "zhang")
ON_CAMERAS = ("none", "mean", "bukhari", "zhang", "network", "lines", "auto")


def training_runs(settings: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """Yield each run's name and overrides."""
    if settings["budget"] not in settings["budgets"]:
        raise FisheyeError(f"unknown budget {settings['budget']!r}; choose from {', '.join(settings['budgets'])}")
    budget = settings["budgets"][settings["budget"]]
    for name, switches in ABLATIONS.items():
        yield f"paper_{name}", [*budget["paper"], *switches]
        for seed in settings["seeds"]:
            yield f"lenses_{name}_{seed}", [*budget["lenses"], *switches, f"seed={seed}"]
    yield "compact_paper", budget["compact"]
    yield "rong", budget["rong"]


def reproduce_all(job: Job) -> Path | None:
    """Train what is unfinished, score what is unscored, and write the report. Under torchrun, rank 0 scores."""
    from fisheyerec.data.protocols import protocol_named
    from fisheyerec.evaluation.config import EvaluateConfig
    from fisheyerec.evaluation.report import write_report
    from fisheyerec.evaluation.run import SUMMARY, evaluate
    from fisheyerec.training.config import TrainConfig
    from fisheyerec.training.distributed import join_world
    from fisheyerec.training.loop import train_in

    settings, root = job.values, job.folder
    data = [f"data.{key}={value}" for key, value in settings["data"].items() if value]
    training, scoring = Composer("train", job.config_dir), Composer("evaluate", job.config_dir)
    runs = {
        name: training.job([*own, *data, *settings["every_run"], f"output_dir={root / name}"])
        for name, own in training_runs(settings)
    }
    configs = {name: TrainConfig.from_dict(run.values) for name, run in runs.items()}
    with join_world("auto") as world:
        checkpoints = {name: train_in(world, config, runs[name].save) for name, config in configs.items()}
    if int(os.environ.get("RANK", 0)):
        return None

    evaluations: dict[str, list[str]] = {}
    for name, config in configs.items():
        method, sizes = "rong" if name == "rong" else "network", config.data
        trained = [f"method={method}", f"label={name}", f"checkpoint={checkpoints[name]}"]
        samples = [f"data={sizes.protocol}", f"data.size={sizes.size}", f"data.view_size={sizes.view_size}"]
        evaluations[f"{sizes.protocol}{sizes.size}/{name}"] = trained + samples
        for other in UNTRAINED if protocol_named(sizes.protocol).shows_outline else ("none", "mean"):
            evaluations[f"{sizes.protocol}{sizes.size}/{other}"] = [f"method={other}", *samples]
        if settings["cameras"] and name in ("paper_full", "compact_paper", "rong"):
            evaluations[f"cameras/{name}"] = [*trained, f"cameras={settings['cameras']}"]
    for method in ON_CAMERAS if settings["cameras"] else ():
        evaluations[f"cameras/{method}"] = [f"method={method}", f"cameras={settings['cameras']}"]
    limit = settings["limit"] or settings["budgets"][settings["budget"]]["limit"]
    for name, own in evaluations.items():
        folder = root / "scores" / name
        scored = scoring.job([*own, *data, f"limit={limit}", f"output_dir={folder}"])
        wanted = EvaluateConfig.from_dict(scored.values)
        if not _is_current(folder / SUMMARY, wanted.test_set(), checkpoints.get(folder.name)):
            evaluate(wanted)
            scored.save()
    job.save()
    return write_report(sorted(root / "scores" / name for name in evaluations), root / "report")


def _is_current(summary: Path, test_set: str, checkpoint: Path | None) -> bool:
    """Say whether `summary` holds the score of this checkpoint, as it is now, on this test set."""
    if not summary.exists() or (checkpoint and summary.stat().st_mtime < checkpoint.stat().st_mtime):
        return False
    return bool(json.loads(summary.read_bytes()).get("test_set") == test_set)

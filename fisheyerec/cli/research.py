"""`synthesize`, `train`, `evaluate`, `reproduce`, `report` and `export`."""

import json
from pathlib import Path

import click

from fisheyerec.cli import options

overrides = click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")


@click.command()
@overrides
def synthesize(overrides: tuple[str, ...]) -> None:
    """Write a fixed set of fisheye samples. Settings: configs/synthesize.yaml.

    Example: fisheyerec synthesize data.root=ADEChallengeData2016 output_dir=set
    """
    from fisheyerec.cli.hydra_config import compose_config

    values = compose_config("synthesize", overrides)
    from fisheyerec.data.config import DataConfig
    from fisheyerec.data.stream import synthesize_set
    from fisheyerec.models.devices import choose_device

    root, counts = Path(values["output_dir"]), {split: values[split] for split in ("training", "validation")}
    synthesize_set(DataConfig(**values["data"]), root, counts, values["seed"], choose_device(values["device"]))
    click.echo(root)


@click.command()
@overrides
def train(overrides: tuple[str, ...]) -> None:
    """Train a network, or resume the run in output_dir. Settings: configs/train.yaml.

    Example: fisheyerec train experiment=paper data.root=ADEChallengeData2016
    """
    from fisheyerec.cli.hydra_config import compose_config

    values = compose_config("train", overrides)
    from fisheyerec.training import loop
    from fisheyerec.training.config import TrainConfig

    click.echo(loop.train(TrainConfig.from_dict(values)))


@click.command()
@overrides
def evaluate(overrides: tuple[str, ...]) -> None:
    """Score a method on synthesised samples or calibrated cameras. Settings: configs/evaluate.yaml.

    Example: fisheyerec evaluate method=mean data.root=ADEChallengeData2016 limit=100
    """
    from fisheyerec.cli.hydra_config import compose_config

    values = compose_config("evaluate", overrides)
    from fisheyerec.evaluation import run

    click.echo(json.dumps(run.evaluate(run.EvaluateConfig.from_dict(values))))


@click.command()
@overrides
def reproduce(overrides: tuple[str, ...]) -> None:
    """Train and score every experiment, then write the report. Resumes. Settings: configs/reproduce.yaml."""
    from fisheyerec.cli.experiments import reproduce_all

    if path := reproduce_all(overrides):
        click.echo(path)


@click.command()
@click.argument("runs", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, help="The report's folder. [default: RUNS/report]")
def report(runs: Path, output: Path | None) -> None:
    """Turn the evaluations under RUNS into tables and figures."""
    from fisheyerec.evaluation.report import write_report
    from fisheyerec.evaluation.results import find_evaluations

    click.echo(write_report(find_evaluations(runs), output or runs / "report"))


@click.command()
@click.argument("checkpoint", type=options.PATH, required=False)
@click.option(
    "-o", "--output", type=options.PATH, required=True, help="An .onnx file, or .safetensors for float16 weights."
)
@options.overwrite
def export(checkpoint: Path | None, output: Path, overwrite: bool) -> None:
    """Write a checkpoint, or the shipped `wide` (the default) or `compact`, as ONNX."""
    from fisheyerec.io.atomic import check_free
    from fisheyerec.models.export import export_half, export_onnx
    from fisheyerec.models.shipped import find_checkpoint

    source = find_checkpoint(checkpoint)
    check_free(output, overwrite, [source])
    (export_half if output.suffix == ".safetensors" else export_onnx)(source, output)


COMMANDS = [synthesize, train, evaluate, reproduce, report, export]

"""`synthesize`, `train`, `evaluate`, `infer`, `reproduce`, `report` and `export`."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fisheyerec.cli import options

if TYPE_CHECKING:
    from fisheyerec.cli.hydra_config import Job

hydra_options = options.together(
    click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]..."),
    click.option("-c", "--cfg", type=options.choice("job"), help="Print the composed config, and run nothing."),
    click.option("--resolve", is_flag=True, help="With --cfg: fill in the interpolations."),
    click.option("-p", "--package", metavar="KEY", help="With --cfg: print only this part."),
    click.option("-m", "--multirun", is_flag=True, help="Run every combination of values such as seed=0,1,2."),
    click.option("-cd", "--config-dir", type=options.PATH, help="A folder of your own configs, such as experiment/."),
    click.option("-cn", "--config-name", metavar="NAME", help="Start from NAME.yaml in --config-dir."),
)


def hydra_command(run: Callable[["Job"], object]) -> click.Command:
    """Make a command that calls `run` for each job that its Hydra arguments describe, and prints what it returns."""

    @click.command(run.__name__, help=run.__doc__)
    @hydra_options
    def command(
        overrides: tuple[str, ...],
        cfg: str | None,
        resolve: bool,
        package: str | None,
        multirun: bool,
        config_dir: Path | None,
        config_name: str | None,
    ) -> None:
        if (cfg and multirun) or (not cfg and (resolve or package)):
            raise click.UsageError("--resolve and --package go with --cfg, and --multirun does not")
        from fisheyerec.cli.hydra_config import Composer
        from fisheyerec.cli.sweeps import sweep_jobs

        composer = Composer(run.__name__, config_dir, config_name)
        if cfg:
            click.echo(composer.show(overrides, package, resolve), nl=False)
            return
        _import_from_here()
        for job in sweep_jobs(composer, overrides) if multirun else [composer.job(overrides)]:
            if multirun:
                click.echo(f"Running in {job.folder}", err=True)
            if result := run(job):
                click.echo(result)

    return command


def _import_from_here() -> None:
    """Let a config name code in the working folder. It comes last, so it hides no installed module."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())


@hydra_command
def synthesize(job: "Job") -> Path:
    """Write a fixed set of fisheye samples. Settings: configs/synthesize.yaml.

    Example: fisheyerec synthesize data.root=ADEChallengeData2016 output_dir=set
    """
    from fisheyerec.data.config import DataConfig
    from fisheyerec.data.stream import synthesize_set
    from fisheyerec.models.devices import choose_device
    from fisheyerec.models.settings import from_settings

    values = job.values
    data = from_settings(DataConfig, values["data"], "data.")
    counts = {split: values[split] for split in ("training", "validation")}
    synthesize_set(data, job.folder, counts, values["seed"], choose_device(values["device"]))
    job.save()
    return job.folder


@hydra_command
def train(job: "Job") -> Path:
    """Train a network, or resume the run in output_dir. Settings: configs/train.yaml.

    Example: fisheyerec train experiment=paper data.root=ADEChallengeData2016
    """
    from fisheyerec.training import loop
    from fisheyerec.training.config import TrainConfig

    return loop.train(TrainConfig.from_dict(job.values), on_start=job.save)


@hydra_command
def evaluate(job: "Job") -> str:
    """Score a method, ours or yours, on samples, pairs or calibrated cameras. Settings: configs/evaluate.yaml.

    Example: fisheyerec evaluate method=mean data.root=ADEChallengeData2016 limit=100
    """
    from fisheyerec.evaluation import run
    from fisheyerec.evaluation.config import EvaluateConfig

    summary = run.evaluate(EvaluateConfig.from_dict(job.values))
    job.save()
    return json.dumps(summary)


@hydra_command
def reproduce(job: "Job") -> Path | None:
    """Train and score every experiment, then write the report. Resumes. Settings: configs/reproduce.yaml."""
    from fisheyerec.cli.experiments import reproduce_all

    return reproduce_all(job)


@click.command()
@options.inputs
@click.option(
    "-o", "--output", type=options.PATH, help="A folder, or a file for one picture. [default: INPUT_rectified]"
)
@click.option("--checkpoint", type=options.PATH, help="wide, compact, or a .safetensors file. [default: wide]")
@click.option(
    "--protocol", type=options.choice("paper", "pairs", "lenses"), help="Whose view. [default: the checkpoint's]"
)
@click.option("--parsing/--no-parsing", default=True, help="Also write NAME_parsing.png. [default: yes]")
@click.option("--batch-size", type=click.IntRange(1), default=16, show_default=True)
@click.option("--device", default="auto", help="cpu, cuda or cuda:N. [default: cuda when it is present]")
@click.option("--method", type=options.choice("network"), hidden=True, expose_value=False)
@options.overwrite
def infer(
    inputs: tuple[str, ...],
    output: Path | None,
    checkpoint: Path | None,
    protocol: str | None,
    parsing: bool,
    batch_size: int,
    device: str,
    overwrite: bool,
) -> int:
    """Make a network's own pictures, as `evaluate` scores them. For your photos, use `rectify`.

    Example: fisheyerec infer set/validation/fisheye -o results --checkpoint outputs/train/best.safetensors
    """
    from fisheyerec.evaluation.inference import Inference, plan_jobs
    from fisheyerec.models.devices import choose_device
    from fisheyerec.models.shipped import find_checkpoint

    _import_from_here()
    jobs = plan_jobs([Path(name) for name in inputs], output, parsing, overwrite)
    failed = Inference(find_checkpoint(checkpoint), protocol, choose_device(device)).run(jobs, batch_size, parsing)
    click.echo(f"Wrote {len(jobs) - failed} of {len(jobs)} pictures", err=True)
    return int(failed > 0)


@click.command()
@click.argument("runs", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, help="The report's folder. [default: RUNS/report]")
@click.option("--against", metavar="LABEL", help="What the paired tests compare with. [default: our network]")
def report(runs: Path, output: Path | None, against: str | None) -> None:
    """Turn the evaluations under RUNS into tables and figures."""
    from fisheyerec.evaluation.report import write_report
    from fisheyerec.evaluation.results import find_evaluations

    click.echo(write_report(find_evaluations(runs), output or runs / "report", against))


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

    _import_from_here()
    source = find_checkpoint(checkpoint)
    check_free(output, overwrite, [source])
    (export_half if output.suffix == ".safetensors" else export_onnx)(source, output)


COMMANDS = [synthesize, train, evaluate, infer, reproduce, report, export]

"""`--multirun`: from swept overrides to one job for each combination."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from urllib.parse import quote

from hydra.core.override_parser.overrides_parser import OverridesParser

from fisheyerec.cli.hydra_config import PATH_KEYS, Composer, Job, canonical
from fisheyerec.errors import FisheyeError


def sweep_jobs(composer: Composer, overrides: Sequence[str]) -> list[Job]:
    """Compose every job before any runs. Each gets a folder named for its values, so a sweep resumes and can grow."""
    with composer.hydra():
        choices = [_choices(canonical(override)) for override in overrides]
    jobs = [composer.job(combination) for combination in product(*choices)]
    if not jobs:
        raise FisheyeError("this sweep has no values")
    if len({job.folder for job in jobs}) == len(jobs):  # output_dir is swept or interpolated
        return jobs
    for job in jobs:
        swept = [override for override, values in zip(job.overrides, choices, strict=True) if len(values) > 1]
        job.values["output_dir"] = str(job.folder / quote(",".join(swept), safe="=,+[]"))
    return jobs


def _choices(override: str) -> list[str]:
    key, _, value = override.partition("=")
    if key.lstrip("+") in PATH_KEYS:
        values = [value] if Path(value).exists() else value.split(",")
    else:
        parsed = OverridesParser.create().parse_override(override)
        if not parsed.is_sweep_override():
            return [override]
        if not parsed.is_discrete_sweep() or parsed.value_type.name.startswith("GLOB"):  # type: ignore[union-attr]
            raise FisheyeError(f"{override}: list the values, as in {key}=a,b or {key}=range(1,4)")
        values = list(parsed.sweep_string_iterator())
    return [f"{key}={one}" for one in dict.fromkeys(values)]

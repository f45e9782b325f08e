"""Saving at full resolution, in the background. The work is `rectify_files`, as on the command line."""

import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, cast

from fisheyerec.errors import FisheyeError, one_line
from fisheyerec.rectification.files import rectify_files
from fisheyerec.rectification.lens_choice import GivenLens
from fisheyerec.rectification.options import RectifyFilesOptions
from fisheyerec.rectification.running import Outcome
from fisheyerec.web.commands import free_output_folder
from fisheyerec.web.downloads import as_one_file
from fisheyerec.web.library import Library
from fisheyerec.web.messages import collected_warnings
from fisheyerec.web.opened import open_source
from fisheyerec.web.settings import Settings


@dataclass
class Save:
    """One run, as far as it has come."""

    output: Path  # a folder
    for_download: bool  # or else it stays beside PATH
    state: Literal["running", "done", "cancelled"] = "running"
    share: float = 0
    written: int = 0
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    download: Path | None = None
    cancel: threading.Event = field(default_factory=threading.Event)

    def status(self) -> dict[str, object]:
        return {
            "state": self.state,
            "share": self.share,
            "written": self.written,
            "errors": self.errors,
            "warnings": self.warnings,
            "download": self.download and self.download.name,
            "folder": None if self.for_download else str(self.output),
        }


class Saver:
    """Runs one save at a time, and keeps the last one's result for download."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.latest: Save | None = None
        self._thread: threading.Thread | None = None

    def start(self, settings: Settings) -> Save:
        if self.latest and self.latest.state == "running":
            raise FisheyeError("another save is running; wait for it, or cancel it")
        source = open_source(settings)
        options = cast(RectifyFilesOptions, {**settings.view_options(source.subject.size), **settings.lens.options})
        lens: GivenLens | None = settings.lens.given
        if settings.same_lens:  # by way of the lens file's content, as the copied command goes
            lens, options["hints"] = source.solve(settings.lens).accepted_lens().to_dict(), None
        if settings.everything and settings.source.role == "listed":
            inputs = [self.library.whole_folder()]
            save = Save(free_output_folder(inputs[0]), for_download=False)
        else:
            inputs = [entry.path for entry in (self.library.uploaded() if settings.everything else [settings.source])]
            save = Save(self.library.new_folder(), for_download=True)
        options |= {"progress": lambda share: setattr(save, "share", share), "cancel": save.cancel}
        if self.latest and self.latest.for_download:
            shutil.rmtree(self.latest.output, ignore_errors=True)
        self.latest = save
        self._thread = threading.Thread(
            target=_run, args=(save, lambda: rectify_files(inputs, save.output, lens, **options)), name="save"
        )
        self._thread.start()
        return save

    def stop(self) -> None:
        """Cancel, and wait until no partial file is left."""
        if self.latest and self._thread:
            self.latest.cancel.set()
            self._thread.join()


def _run(save: Save, job: Callable[[], Outcome]) -> None:
    with collected_warnings(from_pools=True) as save.warnings:
        try:
            outcome = job()
            save.written = len(outcome.written)
            if not save.cancel.is_set():
                save.errors = list(outcome.failed.values())
                if save.for_download and outcome.written:
                    save.download = _download_of(outcome.written, save.output)
        except Exception as error:  # the page is the only place where it can be seen
            save.errors = [one_line(error)]
    save.state = "cancelled" if save.cancel.is_set() else "done"


def _download_of(written: list[Path], folder: Path) -> Path:
    """Name the results as `rectify` does beside their inputs, so that a download is not taken for its source."""
    named = Path(folder, "download")
    named.mkdir()
    files = [path.rename(named / f"{path.stem}_rectified{path.suffix}") for path in written]
    return as_one_file(files, named / "rectified.zip")

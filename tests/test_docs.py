"""Every command and Python block of the docs runs, in page order, on the inputs of `toy_inputs`.

A block that opens with a comment with a file's name, such as `# mine.py`, is saved under that name for the commands
after it. A page's commands share a folder. Its Python blocks share their variables, and each has a fresh folder.
"""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import pytest

from tests import toy_inputs
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]
SKIPPED = {
    r"^(pip|make|git) ": "sets up or tests the project itself",
    r"^(tensorboard|fisheyerec serve)\b": "is a server, and does not end",
    r"\b(rtsp|rtmp|https?|udp)://|/dev/video": "needs a stream's address or a camera",
    r"metrics=\[.*(lpips|fid)": "downloads weights",
}
SHELLS, DATA = {"sh", "bash", "shell"}, {"", "bibtex", "json", "yaml", "text"}


class Block(NamedTuple):
    language: str
    code: str
    place: str


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    for match in re.finditer(r"^( *)```(\w*)\n(.*?)^\1```", text, re.MULTILINE | re.DOTALL):
        line = text.count("\n", 0, match.start()) + 1
        yield Block(match[2], re.sub(f"(?m)^{match[1]}", "", match[3]), f"{page.name}:{line}")


def is_skipped(code):
    return any(re.search(pattern, code) for pattern in SKIPPED)


def provide_inputs(code):
    words = set(re.findall(r"[\w./-]+", re.sub(r"(-o |output_dir=)\S+", "", code)))
    for name, make in toy_inputs.FILES.items():
        if any(word == name or word.startswith(f"{name}/") for word in words) and not Path(name).exists():
            make(Path(name))


def run_python(block, variables, folder, caplog):
    folder.mkdir()
    caplog.clear()
    with chdir(folder):
        provide_inputs(block.code)
        exec(compile(block.code, block.place, "exec"), variables)
    assert not [record.message for record in caplog.records if record.levelname == "ERROR"], block.place


def run_command(line, cli, monkeypatch):
    # Several processes have a test of their own.
    line = re.sub(r"^(torchrun .*?|python) -m fisheyerec\b", "fisheyerec", line)
    program, *arguments = shlex.split(re.sub(r"\s#.*", "", line))
    provide_inputs(line)
    if "-o" in arguments:  # examples stand alone, so they may reuse an output's name
        output = Path(arguments[arguments.index("-o") + 1])
        assert not output.is_absolute() and ".." not in output.parts, line
        shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
    if program == "fisheyerec" and not re.search(r"\s[|><&]|\$\(", line):
        ran = cli(*arguments)
        assert ran.status == 0, f"{line}\n{ran.err}"
    elif program == "python" and arguments[0].startswith("scripts/"):
        monkeypatch.setattr(sys, "argv", arguments)
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit, match=r"^0$"):
            runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
    elif program != "ffmpeg" or shutil.which("ffmpeg"):
        define = f'fisheyerec() {{ {shlex.quote(sys.executable)} -m fisheyerec "$@"; }}; '
        ran = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", define + line], capture_output=True, input=b"", timeout=120
        )
        assert ran.returncode == 0, f"{line}\n{ran.stderr.decode()}"


def run_page(page, cli, monkeypatch, caplog):
    toy_inputs.shrink_runs(monkeypatch)
    monkeypatch.setattr(sys, "path", [*sys.path])
    variables = toy_inputs.variables()
    for number, block in enumerate(blocks_of(page)):
        if named := re.match(r"(?:# @package.*\n)?# ([\w/]+\.(?:py|yaml))\n", block.code):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(block.code, encoding="utf-8")
        if block.language == "python":
            if not is_skipped(block.code):
                run_python(block, variables, Path(f"block{number}"), caplog)
        elif block.language in SHELLS:
            for line in map(str.strip, block.code.replace("\\\n", " ").splitlines()):
                if line and not line.startswith("#") and not is_skipped(line):
                    run_command(line, cli, monkeypatch)
        else:
            assert block.language in DATA, f"{block.place}: nothing runs {block.language} blocks"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(blocks_of(page))], ids=lambda page: str(page.relative_to(ROOT))
)
def test_every_example_runs(page, cli, monkeypatch, caplog):
    run_page(page, cli, monkeypatch, caplog)


@pytest.mark.parametrize(
    "example",
    [
        "sh\nfisheyerec reproduce every_run=[compile=network]",
        "sh\nfalse",
        "python\nfisheyerec.straighten(image)",
    ],
)
def test_a_broken_example_is_noticed(example, tmp_path, cli, monkeypatch, caplog):
    (tmp_path / "page.md").write_text(f"```{example}\n```\n")
    with pytest.raises((AssertionError, AttributeError)):
        run_page(tmp_path / "page.md", cli, monkeypatch, caplog)

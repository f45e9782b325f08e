"""A running `fisheyerec serve`, and plain HTTP to it."""

import http.client
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from tests.helpers import ROOT

COMMAND = [sys.executable, "-m", "fisheyerec"]


@dataclass
class Served:
    process: subprocess.Popen
    address: str
    folder: Path
    temporary: Path  # the server's folder for temporary files

    def request(self, path, body=None, headers=None):
        """Return the status and the body. A path without a leading slash is taken from the printed address."""
        address = urlsplit(self.address)
        body = json.dumps(body) if isinstance(body, dict) else body
        with closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
            target = path if path.startswith("/") else address.path + path
            connection.request("GET" if body is None else "POST", target, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()

    def ask(self, name, body=None):
        return json.loads(self.request(f"api/{name}", body)[1])

    def number(self, name):
        return next(file["number"] for file in self.ask("files")["files"] if file["name"] == name)

    def save(self, settings):
        status = self.ask("save", settings)
        while status.get("state") == "running":
            time.sleep(0.05)
            status = self.ask("save")
        return status


def environment(**more):
    return os.environ | {"PYTHONPATH": str(ROOT)} | more


@contextmanager
def serving(folder, temporary):
    command, env = [*COMMAND, "serve", str(folder), "--no-browser"], environment(TMPDIR=str(temporary))
    as_in_a_terminal = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # also when the tests run under nohup
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env, preexec_fn=as_in_a_terminal) as process:
        try:
            yield Served(process, process.stdout.readline().strip(), folder, temporary)
        finally:
            process.terminate()


def run_in_shell(command, folder):
    """Run a copied command as its user would."""
    program = f'fisheyerec() {{ "{sys.executable}" -m fisheyerec "$@"; }}'
    subprocess.run(["sh", "-c", f"{program}; {command}"], cwd=folder, env=environment(), check=True)

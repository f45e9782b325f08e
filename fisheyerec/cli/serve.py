"""`serve`."""

import logging
import threading
from pathlib import Path

import click


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path), required=False)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port to listen on. [default: a free one]")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def serve(path: Path | None, port: int, no_browser: bool) -> None:
    """Aim the view on a page in your browser. PATH is a folder, a picture or a clip to offer there."""
    import webbrowser

    from fisheyerec.web.listener import listen

    listener = listen(port)
    click.echo(listener.address)
    click.echo("The page is open to this machine only. Press Ctrl-C to stop.", err=True)
    if not no_browser:  # some browsers do not return until they are closed
        threading.Thread(target=webbrowser.open, args=[listener.address], daemon=True).start()
    for handler in logging.getLogger("fisheyerec").handlers:
        handler.setLevel(logging.CRITICAL)  # the page shows the messages, which would repeat here for every preview

    from fisheyerec.web.server import run_server

    run_server(listener, path)


COMMANDS = [serve]

"""`daaf app`: serves the web UI."""

import click
from click import echo, option


@click.command
@option(
    "--port",
    type=click.IntRange(0, 65535),
    default=7860,
    metavar="N",
    help="The TCP port; 0 selects a free one.",
)
@option(
    "--max-upload",
    type=click.IntRange(1),
    default=200,
    metavar="MB",
    help="The upload size limit, in megabytes.",
)
def command(port: int, max_upload: int) -> None:
    """Serve the web UI, to this machine only."""
    from daaf.app.server import serve

    serve(port, max_upload, ready=lambda url: echo(f"Open {url} (Ctrl-C stops it)"))

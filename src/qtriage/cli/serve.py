import os
from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import JobsOption, ModelArgument
from qtriage.cli.specification import OverrideOptions
from qtriage.cli.startup import needing, without_scikit_learn
from qtriage.cli.terminal import tell


@without_scikit_learn()
def serve(
    model: ModelArgument,
    override: OverrideOptions,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")
    ] = 8000,
    token_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Holds the bearer token, in place of QTRIAGE_TOKEN."),
    ] = None,
    max_body: Annotated[
        int, typer.Option(metavar="MIB", min=1, help="The largest body of a request.")
    ] = 8,
    timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0.1, max=86_400, help="For a request to arrive in."),
    ] = 30,
    jobs: JobsOption = None,
) -> None:
    """Score JSON rows over HTTP. A changed model serves from the next request on.

    The routes are /predict, /predict/batch, /health, /metrics and /openapi.json.

    Example: `qtriage serve model --port 8000`
    """
    with needing("serve"):
        from qtriage.server.guard import Guard
        from qtriage.server.running import serve
        from qtriage.server.watching import WatchedModel

    token = (
        token_file.read_text("utf-8-sig", "replace") if token_file else os.getenv("QTRIAGE_TOKEN")
    )
    guard = Guard(token and token.strip(), max_body * 2**20, timeout)
    guard.check_address(host)
    serve(WatchedModel(model, tell, override), host, port, guard, tell)

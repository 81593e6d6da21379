from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.terminal import progress_bar, show, show_table, tell
from qtriage.errors import SettingsError


def datasets(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The set to download.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="By default, the set's name."),
    ] = None,
) -> None:
    """List the public data sets with their credit and terms, or download one.

    Example: `qtriage datasets nsl-kdd`
    """
    from qtriage.data.catalogue import SETS, download, find_set

    if name is None:
        if output:
            raise SettingsError("--output needs the name of a set to download.")
        rows = [
            (
                key,
                f"{one.content}. {one.credit}. {one.terms}.",
                f"qtriage datasets {key}" if one.address else one.source,
            )
            for key, one in SETS.items()
        ]
        show_table(("Set", "Content, credit and terms", "Where to get it"), rows, prose=True)
        return
    public = find_set(name)
    tell(f"Credit: {public.credit}. Terms: {public.terms}.")
    with progress_bar("Downloading") as progress:
        paths = list(download(public, output or Path(name.lower()), progress))
    for path in paths:
        show(str(path))

"""`bandwood export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bandwood.cli.serve import DEFAULT_STORE, StoreAddress, StoreArgument
from bandwood.cli.terminal import note
from bandwood.errors import BandwoodError


def command(
    where: StoreArgument = None,
    *,
    output: Annotated[
        Path,
        Option("--output", "-o", help="A .parquet or .csv file for the log, or .bandwood for the model."),
    ] = Path("log.parquet"),
    store: StoreAddress = None,
) -> None:
    """Write out a service's log, joined with its rewards, for fit and evaluate."""
    from bandwood.logs.exports import events_path
    from bandwood.service.export import export_log
    from bandwood.service.stores import read_store
    from bandwood.service.upkeep.unlearning import rebuilt
    from bandwood.storage import model_file

    if output.suffix.lower() not in (".parquet", ".csv", ".bandwood"):
        raise BandwoodError(
            f"Cannot tell what to write to {output}. End its name in .parquet, .csv or .bandwood."
        )
    if not output.parent.is_dir():
        raise BandwoodError(f"There is no folder {output.parent}. Create it, or give another --output.")
    with read_store(where or store or DEFAULT_STORE) as opened:
        if output.suffix.lower() == ".bandwood":
            replica = rebuilt(opened)
            model_file.write(replica.model_state(), output)
            note(f"Wrote the model at log position {replica.position:,} to {output}.")
            return
        counts = export_log(opened, output)
    note(f"Wrote {counts.rows:,} rows of {counts.decisions:,} decisions to {output}.")
    if counts.events:
        note(f"Wrote {counts.events:,} events to {events_path(output)}.")
    if counts.still_open:
        note(f"Decisions left out because they are still open to rewards: {counts.still_open:,}.")

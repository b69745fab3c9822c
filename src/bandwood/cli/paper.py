"""`bandwood paper`"""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bandwood.cli.options import Json
from bandwood.cli.terminal import note, progress_bar


def command(
    seeds: Annotated[int, Option(min=2, max=99, help="How many worlds to play, from seed 1 up.")] = 5,
    rounds: Annotated[int, Option(min=1000, max=10**7, help="The length of a run, the paper's T.")] = 100_000,
    batch: Annotated[int, Option(min=1, max=1000, help="Payoffs arrive after this many rounds.")] = 20,
    sweep: Annotated[bool, Option("--sweep", help="Also play OLCR at every depth of the tree.")] = False,
    growth: Annotated[bool, Option("--growth", help="Also follow regret for ten times the rounds.")] = False,
    output: Annotated[Path, Option("--output", "-o", help="A folder for figures.")] = Path("bandwood-paper"),
    jobs: Annotated[int | None, Option(min=1, help="Processes to use; by default one per core.")] = None,
    as_json: Json = False,
) -> None:
    """Repeat the paper's experiment: Table III and Figure 3, beside the published figures."""
    from bandwood.report import paper
    from bandwood.simulation import studies
    from bandwood.simulation.experiment import PaperExperiment

    output.mkdir(parents=True, exist_ok=True)
    runs = seeds * studies.count_policies(sweep=sweep, growth=growth)
    with progress_bar("Playing", runs) as advance:
        experiment = PaperExperiment(
            seeds=range(1, seeds + 1), rounds=rounds, batch=batch, jobs=jobs or -1, advance=advance
        )
        comparison = studies.compare(experiment)
        tables = [paper.table_three(comparison), paper.best_item_table(comparison)]
        figures, results = {"figure3": paper.figure_three(comparison)}, comparison._asdict()
        if sweep:
            results["depths"] = by_depth = studies.sweep_depth(experiment)
            tables.append(paper.depth_table(by_depth))
            figures["depth"] = paper.depth_figure(by_depth)
        if growth:
            results["growth"] = longer = studies.follow_growth(experiment)
            tables.append(paper.growth_table(longer))
            figures["growth"] = paper.growth_figure(longer)
    print(json.dumps(_plain(results)) if as_json else "\n".join(table.markdown() for table in tables))
    note("Figures are means over seeds, with 95% intervals. The published ones are for T=100,000.")
    for name, plot in figures.items():
        plot.save(output / f"{name}.png")
        note(f"Wrote {output / name}.png")


def _plain(results: Any) -> Any:
    if isinstance(results, dict):
        return {key: _plain(value) for key, value in results.items()}
    return {field: values.tolist() for field, values in results._asdict().items()}

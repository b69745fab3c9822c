"""`bandwood demo`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bandwood.cli.terminal import note, print_table, progress_bar

if TYPE_CHECKING:
    from bandwood.arrays import Doubles
    from bandwood.recommender import Recommender
    from bandwood.simulation.shop import Shop

BATCH = 50
STAGES = 20
MOST_VISITS = 25_000
BEST = "best possible"
VISITORS = (
    {"device": "phone", "referrer": "social", "country": "DE", "hour": 21, "basket": 15.0},
    {"device": "laptop", "referrer": "search", "country": "US", "hour": 10, "basket": 120.0},
)
TEACHERS: dict[str, dict[str, Any]] = {
    "clicks on its lists": {"behaviour": False},
    "views and orders": {"feedback": False},
    "both": {},
    "both, for revenue": {"objective": "revenue"},
}


def command(
    visitors: Annotated[int, Option(min=1000, max=10**6, help="How many visitors come.")] = 50_000,
    seed: Annotated[int, Option(min=0, help="Another seed makes another shop.")] = 0,
    output: Annotated[Path, Option("--output", "-o", help="The picture.")] = Path("bandwood-demo.png"),
) -> None:
    """Watch the policies learn a generated shop from clicks, and the default one from orders too."""
    from bandwood.policies import DEFAULT_POLICY, POLICIES
    from bandwood.recommender import Recommender
    from bandwood.simulation.shop import Shop

    shop = Shop(seed)
    print(f"A shop with {len(shop.items)} products shows one to each of {visitors:,} anonymous visitors.")
    print("Each policy has its default settings, and learns only from its own clicks.\n", flush=True)
    recommenders = {name: Recommender(shop.items, policy=name, seed=seed) for name in POLICIES}
    before = _samples(shop, recommenders[DEFAULT_POLICY])
    rates = _click_rates(shop, recommenders, visitors, seed)
    _print_rates(rates, DEFAULT_POLICY)
    for context, *lists in zip(VISITORS, before, _samples(shop, recommenders[DEFAULT_POLICY]), strict=True):
        print("\nFor", ", ".join(f"{field} {value}" for field, value in context.items()))
        header = ["Before", "True click rate", "After", "True click rate"]
        print_table(header, [(*old, *new) for old, new in zip(*lists, strict=True)])
    _print_customers(shop, min(visitors // 2, MOST_VISITS), seed)
    _draw(rates, output)
    note("")
    note(f"Wrote the learning curves to {output}")


def _click_rates(
    shop: "Shop", recommenders: "dict[str, Recommender]", visitors: int, seed: int
) -> "dict[str, Doubles]":
    """For each policy and visitor, the chance of a click on what was shown."""
    import numpy as np

    from bandwood.simulation.runner import play

    stretches = []
    with progress_bar("Serving visitors", visitors) as advance:
        for means, earned in play(shop, list(recommenders.values()), rounds=visitors, batch=BATCH, seed=seed):
            stretches.append(np.vstack((earned, means.max(axis=1))))
            advance(len(means))
    return dict(zip((*recommenders, BEST), np.hstack(stretches), strict=True))


def _samples(shop: "Shop", recommender: "Recommender") -> list[list[tuple[str, str]]]:
    titles = {item["id"]: item["title"] for item in shop.items}
    return [
        [
            (titles[item], f"{rate:.1%}")
            for item, rate in zip(ids, shop.click_rates(context, ids), strict=True)
        ]
        for context, ids in zip(VISITORS, recommender.recommend_many(list(VISITORS), k=3).items, strict=True)
    ]


def _print_rates(rates: "dict[str, Doubles]", default: str) -> None:
    rows = [
        (
            f"{name} (default)" if name == default else name,
            f"{rate.mean():.1%}",
            f"{rate[-len(rate) // 10 :].mean():.1%}",
            f"{rate.mean() / rates['uniform'].mean():.1f}x",
        )
        for name, rate in sorted(rates.items(), key=lambda pair: -pair[1].mean())
    ]
    print_table(["Policy", "Expected click rate", "In the last tenth", "Against uniform"], rows)


def _print_customers(shop: "Shop", visits: int, seed: int) -> None:
    from bandwood.simulation.customers import ITEMS_SHOWN, Customers, serve_customers

    print(f"\nNow returning customers make {visits:,} visits, and each is shown {ITEMS_SHOWN} products.")
    print("Their interests show only in what they view and order, and a product's appeal only in clicks.\n")
    customers, rows = Customers(shop, seed=seed), []
    with progress_bar("Serving customers", len(TEACHERS)) as advance:
        for name, options in TEACHERS.items():
            earned = serve_customers(customers, visits, seed, **options)
            rows.append((name, f"{100 * earned.clicks.mean():.1f}", f"{100 * earned.revenue.mean():.0f}"))
            advance(1)
    print_table(["Learning from", "Clicks in 100 visits", "Revenue"], rows)


def _draw(rates: "dict[str, Doubles]", path: Path) -> None:
    import numpy as np

    from bandwood.report.plots import Line, Plot

    stages = np.array_split(np.arange(len(rates[BEST])), STAGES)
    middles = [stage.mean() for stage in stages]
    curves = [Line(name, middles, [rate[stage].mean() for stage in stages]) for name, rate in rates.items()]
    Plot({"": curves}, x_label="Visitors", y_label="Click rate", percent=True).save(path)

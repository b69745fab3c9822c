"""What behaviour, feedback and the objective each earn in 100 visits to the demo's shop."""

import argparse

import numpy as np

from bandwood.cli.demo import TEACHERS
from bandwood.simulation.customers import Customers, serve_customers
from bandwood.simulation.shop import Shop

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--visits", type=int, default=40_000)
parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
given = parser.parse_args()

for name, options in TEACHERS.items():
    runs = [
        serve_customers(Customers(Shop(seed), seed=seed), given.visits, seed, **options)
        for seed in given.seeds
    ]
    clicks, revenue = np.array([[100 * run.clicks.mean(), 100 * run.revenue.mean()] for run in runs]).T
    print(f"{name:20} {clicks.mean():.1f} clicks {clicks.round(1)}, {revenue.mean():.0f} {revenue.round()}")

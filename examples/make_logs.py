"""Writes the made-up orders and click logs beside this file.

Customers buy sets of things that go together, across categories. Visitors click on what they have been
reading about.
"""

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

FOLDER = Path(__file__).parent
LIKED_DEPARTMENT = {"recipes": "Kitchen", "trails": "Outdoors", "allotments": "Garden"}
SLOTS = 3
# What is bought together, for each kind of customer.
SETS = {
    "cook": ["K01 K04 K03", "K05 K06 K08", "K07 K01", "K02 K08", "G06 G05 K03"],
    "camper": ["O01 O02 O04", "O03 K06 O08", "O05 O06 O07", "O07 O08"],
    "gardener": ["G05 G06 G03", "G07 G08 G02", "G01 G04", "G01 K04"],
}
BOUGHT_AGAIN = {"O07", "G05", "G06", "G07", "G08"}


def visit(products, moment, rng):
    """The rows of one list, which the shop's old system drew at random."""
    referrer, device = rng.choice(list(LIKED_DEPARTMENT)), rng.choice(["phone", "desktop"])
    for position, product in enumerate(rng.sample(products, SLOTS), 1):
        liked = product["category"].startswith(LIKED_DEPARTMENT[referrer])
        click = rng.random() < (0.4 if liked else 0.03) * 0.8 ** (position - 1)
        yield {
            "timestamp": moment,
            "sku": product["sku"],
            "position": position,
            "click": int(click),
            "revenue": product["price"] if click and rng.random() < 0.2 else "",
            "pscore": round(1 / len(products), 5),
            "referrer": referrer,
            "device": device,
        }


def log(products, start, visits, rng):
    moments = (start + timedelta(minutes=7 * number) for number in range(visits))
    return [row for moment in moments for row in visit(products, moment, rng)]


def orders(products, start, count, rng):
    """Order lines as a shop exports them, with guests, postage and cancellations."""
    by_sku = {product["sku"]: product for product in products} | {
        "POST": {"title": "Postage", "price": "4.90"}
    }
    kinds, owned = {f"C{number}": rng.choice(list(SETS)) for number in range(100, 800)}, set()
    for number in range(count):
        customer, status = rng.choice(list(kinds)), "cancelled" if rng.random() < 0.02 else "paid"
        wanted = [sku for sku in rng.choice(SETS[kinds[customer]]).split() if rng.random() < 0.75]
        wanted += [rng.choice(products)["sku"]] * (rng.random() < 0.15)
        skus = [sku for sku in dict.fromkeys(wanted) if sku in BOUGHT_AGAIN or (customer, sku) not in owned]
        owned |= {(customer, sku) for sku in skus}
        is_guest = rng.random() < 0.1
        for sku in rng.sample(skus, len(skus)) + ["POST"] * (len(skus) == 1):
            yield {
                "order_id": 1001 + number,
                "order_date": start + timedelta(minutes=53 * number),
                "customer_id": "" if is_guest else customer,
                "status": status,
                "sku": sku,
                "name": by_sku[sku]["title"],
                "quantity": rng.randint(1, 3) if sku in BOUGHT_AGAIN else 1,
                "price": by_sku[sku]["price"],
            }


def read(name):
    return list(csv.DictReader((FOLDER / name).read_text().splitlines()))


def write(name, rows):
    with (FOLDER / name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    rng = random.Random(0)
    write("clicks.csv", log(read("products.csv"), datetime(2026, 3, 1), 1000, rng))
    write("clicks-today.csv", log(read("products-today.csv"), datetime(2026, 3, 6), 100, rng))
    lines = list(orders(read("products.csv"), datetime(2026, 1, 1), 1750, rng))
    write("orders.csv", [line for line in lines if line["order_date"] < datetime(2026, 3, 5, 12)])
    write("orders-today.csv", [line for line in lines if line["order_date"] >= datetime(2026, 3, 5)])

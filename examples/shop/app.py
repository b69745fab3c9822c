"""A small web shop with recommendations on its home, product and basket pages. See docs/client.md."""

import csv
import os
import secrets
from pathlib import Path

from flask import Flask, abort, redirect, render_template, session

import bandwood

with open(Path(__file__).parents[1] / "products.csv", encoding="utf-8") as file:
    PRODUCTS = {row["sku"]: row for row in csv.DictReader(file)}  # stands in for the shop's database
BEST_SELLERS = list(PRODUCTS)[:8]

app = Flask(__name__)
app.secret_key = os.environ.get("SHOP_SECRET") or secrets.token_hex()
app.config["SESSION_COOKIE_SAMESITE"] = "Lax"
recommender = bandwood.Client(
    os.environ.get("BANDWOOD_URL", "http://127.0.0.1:8000"),
    key=os.environ.get("BANDWOOD_CLIENT_KEY"),
    fallback=BEST_SELLERS,  # shown while the service is down
)


@app.before_request
def recognise_visitor():
    session.setdefault("visitor", secrets.token_hex(8))
    session.setdefault("basket", [])


def suggest(placement, **options):
    decision = recommender.recommend(k=4, user=session["visitor"], placement=placement, **options)
    return [PRODUCTS[sku] for sku in decision.items]


def report(*events):
    try:
        recommender.observe([{"user": session["visitor"], **event} for event in events])
    except bandwood.ServiceUnavailable as error:  # the shop must sell without it
        app.logger.warning("Events were not reported: %s", error)


@app.get("/")
def home():
    return render_template("home.html", suggested=suggest("home", exclude_seen="purchase"))


@app.get("/products/<sku>")
def product(sku):
    shown = PRODUCTS.get(sku) or abort(404)
    report({"item": sku, "kind": "view"})  # also counts as a click on the list that led here
    return render_template("product.html", product=shown, suggested=suggest("product", given=[sku]))


@app.post("/basket/<sku>")
def add_to_basket(sku):
    if sku not in PRODUCTS:
        abort(404)
    session["basket"] += [sku]
    report({"item": sku, "kind": "cart"})
    return redirect("/basket")


@app.get("/basket")
def basket():
    extras = suggest("basket", given=session["basket"], where={"price": {"$lt": 30}})
    return render_template(
        "basket.html", lines=[PRODUCTS[sku] for sku in session["basket"]], suggested=extras
    )


@app.post("/orders")
def order():
    """The order hook. It names no list: bandwood credits each purchase to the one that led to it."""
    number, bought = secrets.token_hex(4), session.pop("basket")
    totals = {sku: bought.count(sku) * float(PRODUCTS[sku]["price"]) for sku in bought}
    report(*({"item": sku, "kind": "purchase", "order": number, "value": totals[sku]} for sku in totals))
    return redirect("/")

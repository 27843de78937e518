"""Writes the made-up tables of docs/recipes.md: homes.csv, tickets.csv and payments.csv."""

import csv
import random
from pathlib import Path

# Town: latitude, longitude, blocks, and the spread of those in degrees.
TOWNS = [
    (53.48, -2.24, 120, 0.05),
    (53.41, -2.98, 80, 0.04),
    (53.80, -1.55, 70, 0.04),
    (53.38, -1.47, 50, 0.03),
]
TOPICS = [
    (["parcel", "delivery"], ["has not arrived", "went to the wrong address", "is a week late"]),
    (["refund", "invoice"], ["shows the wrong amount", "was charged twice", "is missing the tax"]),
    (["password", "login"], ["will not reset", "is locked again", "fails on the mobile app"]),
]
# Kind: payments, then the typical amount, number of items and distance from home.
PAYMENTS = [(220, 18, 3, 2), (130, 95, 24, 6), (50, 420, 1, 300)]
ODD_PAYMENTS = {57: [9400.0, 2, 3.1], 211: [2.5, 60, 4.0], 333: [21.0, 30, 8200.0]}


def homes(chance: random.Random) -> list[list[object]]:
    blocks = [
        [
            round(chance.gauss(lat, spread), 4),
            round(chance.gauss(lon, 1.7 * spread), 4),
            chance.randint(20, 400),
        ]
        for lat, lon, count, spread in TOWNS
        for _ in range(count)
    ]
    return [["lat", "lon", "households"], *blocks]


def tickets(chance: random.Random) -> list[list[object]]:
    rows = []
    for number in range(1, 151):
        things, faults = chance.choice(TOPICS)
        opening = chance.choice(["My", "Hello, my", "Please help: the", "Our"])
        ending = chance.choice(["", " What can I do?", " Can you check?", " Thank you."])
        rows.append(
            [f"T{number:03}", f"{opening} {chance.choice(things)} {chance.choice(faults)}.{ending}"]
        )
    return [["ticket_id", "message"], *rows]


def payments(chance: random.Random) -> list[list[object]]:
    rows = []
    for count, *typical in PAYMENTS:
        for _ in range(count):
            amount, items, km = (value * chance.lognormvariate(0, 0.3) for value in typical)
            rows.append([round(amount, 2), max(1, round(items)), round(km, 1)])
    chance.shuffle(rows)
    numbered = ([f"P{at:03}", *ODD_PAYMENTS.get(at, row)] for at, row in enumerate(rows, 1))
    return [["payment_id", "amount", "items", "km_from_home"], *numbered]


if __name__ == "__main__":
    for make in (homes, tickets, payments):
        with Path(__file__).with_name(f"{make.__name__}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(make(random.Random(7)))

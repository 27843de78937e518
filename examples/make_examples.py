"""Writes customers.csv, with 400 made-up shoppers of four kinds, and orders.csv."""

import csv
import datetime
import random
from pathlib import Path

# Kind: shoppers, then the typical number of purchases, basket and days since the last purchase.
KINDS = {
    "regulars with large baskets": (60, 28, 140, 6),
    "regulars with small baskets": (130, 18, 22, 12),
    "occasional big spenders": (90, 3, 260, 60),
    "lapsed": (120, 2, 25, 240),
}


def customers(chance: random.Random) -> list[list[object]]:
    shoppers = []
    for count, purchases, basket, recency in KINDS.values():
        for _ in range(count):
            bought = max(1, round(purchases * chance.lognormvariate(0, 0.25)))
            total = round(bought * basket * chance.lognormvariate(0, 0.22), 2)
            days = round(recency * chance.lognormvariate(0, 0.35))
            shoppers.append([total, bought, days, round(total / bought, 2)])
    chance.shuffle(shoppers)
    header = ["customer_id", "total_amount", "purchase_count", "recency_days", "avg_basket"]
    return [header, *([f"C{number:04}", *row] for number, row in enumerate(shoppers, 1))]


def orders(chance: random.Random) -> list[list[object]]:
    lines = []
    for customer in range(60):
        _, purchases, basket, recency = chance.choice(list(KINDS.values()))
        for order in range(1 + purchases // 3):
            ago = round(recency * chance.uniform(0.5, 1.4)) + 20 * order
            day = datetime.date(2024, 12, 31) - datetime.timedelta(ago)
            quantity = -1 if order and chance.random() < 0.05 else chance.randint(1, 3)
            lines.append(
                [day, f"C{customer + 1:04}", quantity, round(basket * chance.uniform(0.3, 0.7), 2)]
            )
    header = ["order_id", "date", "customer_id", "quantity", "price"]
    return [header, *([f"O{number:04}", *line] for number, line in enumerate(sorted(lines), 1))]


if __name__ == "__main__":
    for make in (customers, orders):
        with Path(__file__).with_name(f"{make.__name__}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(make(random.Random(7)))

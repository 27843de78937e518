"""Writes customers.csv: 400 made-up shoppers of four kinds."""

import csv
import random
from pathlib import Path

# Kind: shoppers, then the typical number of purchases, basket and days since the last purchase.
KINDS = {
    "regulars with large baskets": (60, 28, 140, 6),
    "regulars with small baskets": (130, 18, 22, 12),
    "occasional big spenders": (90, 3, 260, 60),
    "lapsed": (120, 2, 25, 240),
}


def main() -> None:
    chance = random.Random(7)
    shoppers = []
    for count, purchases, basket, recency in KINDS.values():
        for _ in range(count):
            bought = max(1, round(purchases * chance.lognormvariate(0, 0.25)))
            total = round(bought * basket * chance.lognormvariate(0, 0.22), 2)
            days = round(recency * chance.lognormvariate(0, 0.35))
            shoppers.append([total, bought, days, round(total / bought, 2)])
    chance.shuffle(shoppers)
    with Path(__file__).with_name("customers.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(
            ["customer_id", "total_amount", "purchase_count", "recency_days", "avg_basket"]
        )
        writer.writerows([f"C{number:04}", *row] for number, row in enumerate(shoppers, 1))


if __name__ == "__main__":
    main()

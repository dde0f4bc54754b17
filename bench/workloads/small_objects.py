"""Builds, groups and drops small Python objects: the load falls on pymalloc."""

from collections import defaultdict

for _ in range(6):
    orders = [(number, f"customer-{number % 5003}", [number * 0.5]) for number in range(150_000)]
    by_customer = defaultdict(list)
    for number, customer, prices in orders:
        by_customer[customer].append({"order": str(number), "total": sum(prices)})

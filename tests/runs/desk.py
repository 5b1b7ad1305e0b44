"""A made-up help desk, whose texts a tiny model learns in a few steps."""

import csv
import random

import zoo

TOPICS = ("billing", "delivery", "login", "refund")
_chance = random.Random(0)
WORDS = {t: ["".join(_chance.sample("bdfgklmnprst", 6)) for _ in range(12)] for t in TOPICS}
TINY = {"model": "nbow", "dim": 8, "min_steps": 0, "learning_rate": 0.1, "verbose": False}


def tickets(count, seed=0, topics=TOPICS, noise=0.0):
    """Distinct texts of four words, of which the share `noise` have a label at random."""
    chance, rows = random.Random(seed), {}
    while len(rows) < count:
        topic = topics[len(rows) % len(topics)]
        label = chance.choice(topics) if chance.random() < noise else topic
        rows[" ".join(chance.sample(WORDS[topic], 4))] = label
    return list(rows.items())


def write(path, rows, header=("text", "label")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def train(folder, rows, name="run", header=("text", "label"), **options):
    data = write(folder / f"{name}.csv", rows, header)
    return zoo.train(data, folder / name, **TINY | {"epochs": 3} | options)

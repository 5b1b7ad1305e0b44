"""The recorded rows as two tables: each set's means, and our lead over each peer."""

import csv
from collections import defaultdict
from collections.abc import Callable
from statistics import mean

from benchmarks.few_labels.sets import AMOUNTS, is_english
from benchmarks.records import RESULTS

Scores = dict[tuple[str, str, str], dict[str, float]]  # by labels, method and set; then by seed

_TONE = ("emotion", "irony", "sentiment")
_KINDS: dict[str, Callable[[str], bool]] = {
    "any": lambda name: True,
    "English": is_english,
    "tone": lambda name: is_english(name) and name.startswith(_TONE),
    "topics": lambda name: is_english(name) and not name.startswith(_TONE),
    "other": lambda name: not is_english(name),
}
# What is compared, on which labels and sets: our method, and the peers whose best it faces.
_COMPARISONS = [
    ("English about tone, against the release", "few", "tone", "ours", ["release"]),
    ("English topics and intents, against the release", "few", "topics", "ours", ["release"]),
    ("Not English, against the release", "few", "other", "ours", ["release"]),
    ("Against the release", "all", "any", "ours", ["release"]),
    ("Names, against the encoder", "none", "topics", "self-taught", ["encoder"]),
    ("Names and a teacher, against the encoder", "none", "topics", "taught", ["encoder"]),
    ("Taught, against self-taught", "1000", "any", "taught", ["self-taught"]),
    ("Taught, against self-taught", "few", "any", "taught", ["self-taught"]),
    ("Self-taught, against the labels alone", "few", "any", "self-taught", ["ours"]),
    ("Against the better peer of each set", "few", "any", "ours", ["tfidf", "encoder"]),
    ("Against SetFit", "few", "any", "ours", ["setfit"]),
]


def print_summary(name: str, methods: list[str]) -> None:
    scores: Scores = defaultdict(dict)
    path = RESULTS / f"{name}.csv"
    for row in csv.DictReader(path.read_text("utf-8").splitlines() if path.exists() else []):
        scores[row["labels"], row["method"], row["set"]][row["seed"]] = float(row["macro_f1"])
    sets = sorted({key[2] for key in scores})

    _print_header("Macro-F1", "Labels", *methods)
    for amount in AMOUNTS:
        for data in sets:
            seeds = [scores[amount, method, data].values() for method in methods]
            if any(seeds):
                _print_row(data, amount, *(f"{mean(x):.1f}" if x else "" for x in seeds))

    _print_header("Ours minus the peer's", "Labels", "Mean", "Worst set", "Each seed", "Runs")
    for title, amount, kind, ours, peers in _COMPARISONS:
        chosen = filter(_KINDS[kind], sets)
        leads = [_leads(scores, amount, data, ours, peers) for data in chosen]
        if leads := list(filter(None, leads)):
            by_set = [mean(lead.values()) for lead in leads]
            numbers = sorted({seed for lead in leads for seed in lead})
            by_seed = (mean(lead[seed] for lead in leads if seed in lead) for seed in numbers)
            figures = (f"{mean(by_set):+.1f}", f"{min(by_set):+.1f}")
            each = ", ".join(f"{lead:+.1f}" for lead in by_seed)
            _print_row(title, amount, *figures, each, sum(map(len, leads)))


def _leads(scores: Scores, amount: str, data: str, ours: str, peers: list[str]) -> dict[str, float]:
    """For each seed that all the methods have run, our lead over the peer with the best mean."""
    own, theirs = scores[amount, ours, data], [scores[amount, peer, data] for peer in peers]
    seeds = set(own).intersection(*theirs)
    best = max(theirs, key=lambda peer: sum(peer[seed] for seed in seeds))
    return {seed: own[seed] - best[seed] for seed in seeds}


def _print_header(*names: str) -> None:
    print()
    _print_row(*names)
    _print_row("---", "---", *["--:"] * (len(names) - 2))


def _print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")

"""`mvcnn_plus` with a fine-tuned teacher. Runs that are already recorded are skipped."""

import argparse
import itertools

from benchmarks.distillation import student


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = list(student.LABELS)
    parser.add_argument("--data", nargs="+", default=names, choices=names)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    chosen = parser.parse_args()
    for seed, data in itertools.product(chosen.seeds, chosen.data):
        student.run(data, seed)


if __name__ == "__main__":
    main()

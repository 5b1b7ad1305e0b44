"""Writes networks, texts and their right answers as C, for `checks.c` to run with no Python.

Run `python -m tests.runtime.kernel.stored_answers > stored_answers.h`. The answers are those of the
equations, and those that TensorFlow gave for the fixtures.
"""

import json
import math

import numpy as np

from mvcnn_runtime import model_file
from mvcnn_runtime.abstention import is_familiar
from mvcnn_runtime.kernel.engine import Structs, element_of, network_in_c
from mvcnn_runtime.planning import plan
from mvcnn_runtime.tokenizer import tokenize
from tests.runtime.kernel import networks
from tests.runtime.kernel.networks import IN_BYTES, NETWORKS, TEXTS

ODD_TEXTS = ["It's GOOOOD, isn't it?! @you www.a.b/c", "ＦＩＬＭ e\u0301 &amp; 👩‍👧 한국어"]


def cases():
    """Each one's name, contents, texts, probabilities and tolerance."""
    texts = [*TEXTS, *ODD_TEXTS]
    for name, build in NETWORKS.items():
        network = build()
        yield name, network.contents, texts, list(map(network.answer, texts)), 1e-5
    for name, sizes in IN_BYTES.items():
        network = networks.plus(**sizes)
        network.description["byte_products"] = True
        network.description["abstention"] = [{"kind": "abstain", "below": 0.5}]
        network.arrays["abstention.0.familiarity"] = network.random.integers(-9, 9, (2, 64), "i2")
        yield f"bytes, {name}", network.contents, texts, list(map(network.answer, texts)), 0.015
    for folder in sorted(networks.FIXTURE.parent.glob("runtime-*")):
        stored = json.loads((folder / "answers.json").read_text("utf-8"))
        contents = model_file.read(folder / model_file.FILE_NAME)
        yield folder.name, contents, stored["texts"], stored["probabilities"], 1e-5


class Source:
    """Prints each array once, before whatever points to it."""

    def __init__(self):
        self._names = {}

    def of(self, value):
        if isinstance(value, dict):
            return "{" + ", ".join(f".{name} = {self.of(x)}" for name, x in value.items()) + "}"
        if isinstance(value, Structs):
            return self._array(value.name, ", ".join(map(self.of, value.items)))
        if isinstance(value, np.ndarray):
            return self._array(element_of(value), ",".join(map(self.of, value.ravel().tolist())))
        if isinstance(value, float):
            return "-INFINITY" if value == -math.inf else f"{value:.9g}"
        return value if isinstance(value, str) else str(int(value))

    def _array(self, element, items):
        if not items:
            return "NULL"
        if (element, items) not in self._names:
            name = self._names[element, items] = f"array_{len(self._names)}"
            print(f"static const {element} {name}[] = {{{items}}};")
        return self._names[element, items]


def as_struct(name, contents, texts, probabilities, tolerance):
    planned, joined = plan(contents), "\0".join(text.replace("\0", " ") for text in texts).encode()
    case = {"name": json.dumps(name), "network": network_in_c(planned), "tolerance": tolerance}
    case |= {"texts": np.frombuffer(joined, np.uint8), "size": len(joined), "count": len(texts)}
    if planned.familiarity is not None:
        tokens = (tokenize(text, planned.max_tokens) for text in texts)
        case["familiar"] = np.array([is_familiar(planned.familiarity, x) for x in tokens], np.uint8)
    return case | {"probabilities": np.array(probabilities, np.float32)}


if __name__ == "__main__":
    structs = [as_struct(*case) for case in cases()]
    print(f"static const Case *const CASES = {Source().of(Structs('Case', structs))};")
    print(f"enum {{ CASE_COUNT = {len(structs)} }};")

"""Hands a plan to the compiled kernel, and calls it. cffi releases the GIL for each call."""

import importlib
import os
import weakref
from typing import Any, NamedTuple

import numpy as np

from mvcnn_runtime.errors import unknown_name
from mvcnn_runtime.kernel_errors import NoKernel
from mvcnn_runtime.planning import BadContents, Plan
from mvcnn_runtime.planning.steps import Step

# In the order of `kernel.h`.
INSTRUCTIONS = ("baseline", "neon_dot", "avx2", "avx_vnni", "avx512", "avx512_vnni")
CACHE_BYTES = 32 << 20

_MOST_THREADS = 64

_open_engines: "weakref.WeakSet[Engine]" = weakref.WeakSet()


class Structs(NamedTuple):
    """An array of the struct `name`."""

    name: str
    items: list[dict[str, Any]]


class Engine:
    """Runs one plan, for any number of threads at once."""

    def __init__(self, plan: Plan, cache_bytes: int = CACHE_BYTES) -> None:
        compiled = _compiled()
        self._ffi, self._lib, self._classes = compiled.ffi, compiled.lib, len(plan.labels)
        self._from_buffer, self._floats = self._ffi.from_buffer, self._ffi.typeof("float[]")
        self._null, self._numbers = self._ffi.NULL, self._ffi.typeof("uint32_t[]")
        self._in_c: list[Any] = []  # A pointer in C keeps nothing alive.
        problem = self._ffi.new("char **")
        network = self._in_memory(network_in_c(plan))
        engine = self._lib.engine_open(network, _widest(), cache_bytes, problem)
        if problem[0]:
            raise BadContents(self._ffi.string(problem[0]).decode().rstrip("."))
        if not engine:
            raise MemoryError
        self._engine = self._ffi.gc(engine, self._lib.engine_close)
        _open_engines.add(self)

    def answer(
        self, joined: bytes, count: int, threads: int, familiar: np.ndarray | None = None
    ) -> np.ndarray:
        """Probabilities for `count` texts with a NUL between each two.

        It fills in `familiar`, bool `[count]`, which only a plan with `familiarity` may be given.
        """
        probabilities = np.empty((count, self._classes), np.float32)
        out = self._from_buffer(self._floats, probabilities)
        threads = threads if threads < _MOST_THREADS else _MOST_THREADS
        marks = self._null if familiar is None else self._from_buffer("bool[]", familiar)
        outcome = self._lib.engine_answer(
            self._engine, joined, len(joined), count, threads, out, marks
        )
        if outcome:
            raise self._failure(outcome)
        return probabilities

    def choose(self, joined: bytes, count: int, threads: int) -> list[int]:
        """The most probable class of each text. For one text, NumPy would double the time."""
        choices = self._ffi.new(self._numbers, count)
        threads = threads if threads < _MOST_THREADS else _MOST_THREADS
        outcome = self._lib.engine_choose(
            self._engine, joined, len(joined), count, threads, choices
        )
        if outcome:
            raise self._failure(outcome)
        return self._ffi.unpack(choices, count)

    def has_cut_a_text(self) -> bool:
        return bool(self._lib.engine_has_cut_a_text(self._engine))

    def after_fork(self) -> None:
        self._lib.engine_after_fork(self._engine)

    def _failure(self, outcome: int) -> Exception:
        is_miscounted = outcome == self._lib.WRONG_COUNT
        return ValueError("A text holds a NUL.") if is_miscounted else MemoryError()

    def _in_memory(self, value: Any) -> Any:
        """What cffi takes for a part of `network_in_c`."""
        if isinstance(value, dict):
            return {name: self._in_memory(field) for name, field in value.items()}
        if isinstance(value, str):
            return getattr(self._lib, value)
        if isinstance(value, Structs):
            value = self._ffi.new(f"{value.name}[]", list(map(self._in_memory, value.items)))
        elif isinstance(value, np.ndarray):
            value = self._ffi.from_buffer(f"{element_of(value)}[]", value)
        self._in_c.append(value)
        return value


def network_in_c(plan: Plan) -> Structs:
    """The `Network` of `kernel.h`, as plain data. A struct is a dictionary, and an enum a name."""
    fields = {
        "vocabulary": _fields(plan.vocabulary, count=len(plan.vocabulary.bounds) - 1),
        "channel_count": len(plan.channels),
        "channels": Structs("Table", list(map(_fields, plan.channels))),
        "spelling": _fields(plan.spelling),
        "pieces": _fields(plan.pieces, table=_fields(plan.pieces.table)),
        "word_steps": _steps(plan.word_steps),
        "row_width": plan.row_width,
        "text_steps": _steps(plan.text_steps),
        "piece_steps": _steps(plan.piece_steps),
        "linear": _fields(plan.linear),
        "idf": _fields(plan.idf),
        "linear_share": plan.linear_share,
        "classes": len(plan.labels),
        "multi_label": plan.labels.multi,
        "tokenizer_tables": plan.tokenizer_tables,
        "tokenizer_table_count": len(plan.tokenizer_tables),
        "max_tokens": plan.max_tokens,
    }
    if plan.familiarity is not None:
        fields["familiarity"] = plan.familiarity
        fields["familiarity_buckets"] = plan.familiarity.shape[1]
    return Structs("Network", [fields])


def element_of(array: np.ndarray) -> str:
    """The name of its type in C."""
    return "float" if array.dtype == np.float32 else f"{array.dtype}_t"


def _steps(steps: list[Step]) -> dict[str, Any]:
    each = [
        _fields(
            step,
            kind=step.kind.upper(),
            activation=step.activation.upper(),
            filter_count=len(step.filters),
            filters=Structs("Filter", list(map(_fields, step.filters))),
        )
        for step in steps
    ]
    return {"count": len(each), "steps": Structs("Step", each)}


def _fields(record: Any, **others: Any) -> dict[str, Any]:
    """Those of a named tuple, for the struct of the same name."""
    return {name: x for name, x in (record._asdict() | others).items() if x is not None}


def _compiled() -> Any:
    try:
        return importlib.import_module("mvcnn_runtime.kernel.compiled")
    except ImportError as error:
        raise NoKernel(
            f"The runtime's kernel has not been compiled ({error}). Install a C compiler (GCC or "
            "Clang) and Python's headers, and then install the package again."
        ) from error


def _widest() -> int:
    """The widest instructions to use, if the processor has them."""
    name = os.environ.get("MVCNN_INSTRUCTIONS") or INSTRUCTIONS[-1]
    if name not in INSTRUCTIONS:
        raise unknown_name("MVCNN_INSTRUCTIONS", name, INSTRUCTIONS)
    return INSTRUCTIONS.index(name)


def _after_fork() -> None:
    for engine in _open_engines:
        engine.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

"""Hands a plan to the compiled kernel, and calls it. cffi releases the GIL for each call."""

import importlib
import os
import weakref
from collections.abc import Iterable
from typing import Any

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


class Engine:
    """Runs one plan, for any number of threads at once."""

    def __init__(self, plan: Plan, cache_bytes: int = CACHE_BYTES) -> None:
        compiled = _compiled()
        self._ffi, self._lib, self._classes = compiled.ffi, compiled.lib, len(plan.labels)
        self._from_buffer, self._floats = self._ffi.from_buffer, self._ffi.typeof("float[]")
        self._null, self._numbers = self._ffi.NULL, self._ffi.typeof("uint32_t[]")
        self._in_c: list[Any] = []  # A pointer in C keeps nothing alive.
        problem = self._ffi.new("char **")
        engine = self._lib.engine_open(self._network(plan), _widest(), cache_bytes, problem)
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

    def _network(self, plan: Plan) -> Any:
        fields = {
            "vocabulary": self._fields(plan.vocabulary, count=len(plan.vocabulary.bounds) - 1),
            "channel_count": len(plan.channels),
            "channels": self._array("Table", map(self._fields, plan.channels)),
            "spelling": self._fields(plan.spelling),
            "pieces": self._fields(plan.pieces, table=self._fields(plan.pieces.table)),
            "word_steps": self._steps(plan.word_steps),
            "row_width": plan.row_width,
            "text_steps": self._steps(plan.text_steps),
            "piece_steps": self._steps(plan.piece_steps),
            "linear": self._fields(plan.linear),
            "idf": self._fields(plan.idf),
            "linear_share": plan.linear_share,
            "classes": len(plan.labels),
            "multi_label": plan.labels.multi,
            "tokenizer_tables": self._pointer(plan.tokenizer_tables),
            "tokenizer_table_count": len(plan.tokenizer_tables),
            "max_tokens": plan.max_tokens,
        }
        if plan.familiarity is not None:
            fields["familiarity"] = self._pointer(plan.familiarity)
            fields["familiarity_buckets"] = plan.familiarity.shape[1]
        return self._array("Network", [fields])

    def _steps(self, steps: list[Step]) -> dict[str, Any]:
        each = [
            self._fields(
                step,
                kind=getattr(self._lib, step.kind.upper()),
                activation=getattr(self._lib, step.activation.upper()),
                filter_count=len(step.filters),
                filters=self._array("Filter", map(self._fields, step.filters)),
            )
            for step in steps
        ]
        return {"count": len(each), "steps": self._array("Step", each)}

    def _fields(self, record: Any, **others: Any) -> dict[str, Any]:
        """Those of a named tuple, for the struct of the same name."""
        return {
            name: self._pointer(value) if isinstance(value, np.ndarray) else value
            for name, value in (record._asdict() | others).items()
            if value is not None
        }

    def _array(self, struct: str, items: Iterable[dict[str, Any]]) -> Any:
        self._in_c.append(array := self._ffi.new(f"{struct}[]", list(items)))
        return array

    def _pointer(self, array: np.ndarray) -> Any:
        element = "float" if array.dtype == np.float32 else f"{array.dtype}_t"
        self._in_c.append(pointer := self._ffi.from_buffer(f"{element}[]", array))
        return pointer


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

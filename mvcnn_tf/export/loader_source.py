"""Joins the runtime's modules into `mvcnn_loader.py`, which then needs none of our packages."""

import ast
import inspect

from mvcnn_runtime import (
    abstention,
    errors,
    hashing,
    labels,
    normalization,
    pieces,
    portable,
    rules,
    spellings,
    tokenizer,
)

# Each after those that it imports. They import each other only as `from MODULE import NAME`, and
# no two use one name for different things.
_MODULES = (
    errors,
    normalization,
    spellings,
    rules,
    tokenizer,
    hashing,
    pieces,
    labels,
    abstention,
    portable,
)


def loader_source() -> str:
    sections = [f'"""{portable.__doc__}"""\n']
    for module in _MODULES:
        source = inspect.getsource(module)
        lines = source.splitlines(keepends=True)
        for statement in reversed(ast.parse(source).body):
            if isinstance(statement, ast.ImportFrom) and "mvcnn_runtime" in str(statement.module):
                del lines[statement.lineno - 1 : statement.end_lineno]
        sections.append(f"# A copy of {module.__name__}\n{''.join(lines)}")
    return "\n\n".join(sections)

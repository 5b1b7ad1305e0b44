"""A column of numbers or dates, as numbers that put its rows in order."""

import contextlib
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime

from dateutil import parser

from mvcnn_runtime.errors import InputError

_NUMBER = re.compile(r"[-+]?\d+(\.\d+|,\d\d?|,\d{4,})?([eE][-+]?\d+)?")
_MONTH_AND_YEAR = re.compile(r"(0\d|1[0-2])[./-]((?:19|20)\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)(?!\d)[.日]?")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_GMT = re.compile(r"(?:GMT|UTC)(?=[+-])")  # after which dateutil turns an offset's sign round
_LONGEST_DATE = 80
_ADVICE = "Write the times as numbers, or like 2024-03-31 14:05."


def read_times(cells: Mapping[str, str]) -> tuple[dict[str, float], bool]:
    """Gives each cell its number, and says whether those are dates, in seconds since 1970.

    `cells` has the column's different cells, each with the first place where it stands.
    """
    if "" in cells:
        raise InputError(f"{cells['']}: its time is blank. Fill it in, or leave out --time-column.")
    numbers = {cell: float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)}
    numbers = {cell: number for cell, number in numbers.items() if math.isfinite(number)}
    if 2 * len(numbers) > len(cells) and not all(map(_MONTH_AND_YEAR.fullmatch, cells)):
        _check_all_read(cells, numbers)
        return numbers, False

    in_doubt = [cell for cell in cells if _YEAR_LAST.search(cell)]
    sure = {cell: _seconds(cell, "") for cell in cells if not _YEAR_LAST.search(cell)}
    readings = [{cell: _seconds(cell, order) for cell in in_doubt} for order in ("dmy", "mdy")]
    readings.sort(key=lambda reading: sum(map(math.isnan, reading.values())))
    best, other = readings
    _check_all_read(cells, sure | best)
    if not any(map(math.isnan, other.values())) and other != best:
        cell = next(cell for cell in in_doubt if other[cell] != best[cell])
        raise InputError(
            f"{cells[cell]}: {cell!r} may have the day or the month first, and no other date "
            f"settles that. {_ADVICE}"
        )
    year_first = [_seconds(cell, "ymd") for cell in in_doubt]
    is_valid = bool(year_first) and not any(map(math.isnan, year_first))
    if is_valid and max(year_first) - min(year_first) < max(best.values()) - min(best.values()):
        cell = in_doubt[0]
        raise InputError(f"{cells[cell]}: {cell!r} may have the year first or last. {_ADVICE}")
    return sure | best, True


def _check_all_read(cells: Mapping[str, str], times: Mapping[str, float]) -> None:
    for cell, place in cells.items():
        if math.isnan(times.get(cell, math.nan)):
            raise InputError(
                f"{place}: {cell!r:.60} is no time like the column's others. {_ADVICE}"
            )


def _seconds(cell: str, order: str) -> float:
    """NaN if it is no date. `order` says what the numbers in a date like 01/02/03 stand for."""
    if len(cell) > _LONGEST_DATE or (cell.isdecimal() and len(cell) != len("20240331")):
        return math.nan
    with contextlib.suppress(ValueError):
        return _timestamp(datetime.fromisoformat(cell))
    if month := _MONTH_AND_YEAR.fullmatch(cell):
        cell = f"{month[2]}-{month[1]}"
    if re.fullmatch(r"\d{4}-\d\d", cell):
        cell += "-01"
    date = _YEAR_LAST.search(cell) if order else _YEAR_FIRST.search(cell)
    try:
        if date is None:
            return _parsed(cell) if _MONTH_NAME.search(cell) else math.nan
        fields = date.group(1, 3, 4) if order else date.groups()
        parts = dict(zip(order or "ymd", fields, strict=True))
        year = parser.parserinfo().convertyear(int(parts["y"]))
        day = datetime(year, int(parts["m"]), int(parts["d"]))
        return _parsed(f"{cell[: date.start()]} {day:%Y-%m-%d} {cell[date.end() :]}")
    except (ValueError, OverflowError):
        return math.nan


def _parsed(cell: str) -> float:
    """A zone that is given only by name, such as CST, may mean several, and counts as UTC."""
    first, second = (
        parser.parse(_GMT.sub("", cell), default=datetime(year, 1, 1), tzinfos=_offset)
        for year in (2000, 2004)
    )
    return _timestamp(first) if first == second else math.nan  # It has no year if they differ.


def _offset(name: str | None, seconds: int | None) -> int:
    return seconds or 0


def _timestamp(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

"""Telling what a spreadsheet does to a cell from what a person does."""

import pytest

from mvcnn_runtime.examples.edits.mangling import could_become


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        ("0012345", "12345"),
        ("+4930123", "4930123"),
        ("1,000", "1000"),
        ("$5", "$5.00"),
        ("(5)", "-5"),
        ("5-", "-5"),
        ("1 1/2", "1.5"),
        ("1 000", "1000"),
        ("13:00:00.5", "13:00:00.500000"),
        ("1e5", "100000"),
        ("4111111111111111", "4111111111111110"),
        ("4111111111111111", "4,11111E+15"),
        ("0.123456789012", "0.123456789"),
        ("3/4", "03/04/26"),
        ("3/4", "2026-04-03 00:00:00"),
        ("3/4", "46085"),
        ("3/4", "3月4日"),
        ("10-20", "Oct-20"),
        ("SEPT2", "2-Sep"),
        ("2026-03-04", "3/4/2026"),
        ("14:30", "2:30:00 PM"),
        ("True", "VRAI"),
        ("None", ""),
        ("-what", "#NAME?"),
        ("it isn't", "it isn\u2019t "),
        ("Łódź 🙂", "Lódz ??"),
        ("x" * 40_000, "x" * 32_767),
    ],
    ids=lambda cell: cell[:20],
)
def test_a_spreadsheet_can_do_this(written, saved):
    assert could_become(written, saved)


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        ("0012345", "12346"),
        ("1", "2"),
        ("1.10", "1.11"),
        ("123456789012", "123456789013"),
        ("true", "FALSE"),
        ("1-2", "2-1"),
        ("1-2", "5-Mar"),
        ("may", "5"),
        ("parcél", "parcel"),
        ("где это", "gde eto"),
        ("where is it", "where is it?"),
        ("where is it", "Where is it"),
        ("billing", ""),
    ],
)
def test_only_a_person_does_this(written, saved):
    assert not could_become(written, saved)

"""Switching the soft-sensor assignment to an instructor's own table."""

import csv
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from nncourse import CourseError
from nncourse.course import sensor_table
from nncourse.course.sensor_table import use_sensor_table
from nncourse.datasets import load_sensors

ROWS = 120
MOMENTS = [datetime(2024, 1, 10) + timedelta(hours=3 * row) for row in range(ROWS)]
TIMES = [str(moment) for moment in MOMENTS]
FLOW = [1000 + 7.25 * row for row in range(ROWS)]
PURITY = [(row * 37 % 101 - 50) / 8 for row in range(ROWS)]


def plant(**changes):
    """A small table as {name: cells}. A change to None removes the column."""
    columns = {"when": TIMES, "flow": FLOW} | changes | {"purity": changes.get("purity", PURITY)}
    return {name: cells for name, cells in columns.items() if cells is not None}


def spoil(cells, row, cell):
    return [*cells[:row], cell, *cells[row + 1 :]]


def as_rows(columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def numbers(log):
    return log.drop(columns="time").apply(pd.to_numeric, errors="coerce")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "06-soft-sensor"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def use(tmp_path, folder):
    """Save a table, switch to it, and return the account and what the notebook would load."""

    def use(table, separator=",", **options):
        rows = as_rows(table) if isinstance(table, dict) else table
        path = tmp_path / ("plant.csv" if separator else "plant.xlsx")
        if separator:
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file, delimiter=separator).writerows(rows)
        else:
            workbook = Workbook()
            for row in rows:
                workbook.active.append(row)
            workbook.save(path)
        return use_sensor_table(path, folder, **options), load_sensors()

    return use


def test_a_plain_table_keeps_its_bad_readings(use, folder):
    account, log = use(plant(flow=spoil(FLOW, 3, "I/O Timeout"), purity=spoil(PURITY, 5, "")))
    assert list(log) == ["time", "flow", "purity"]
    assert list(log["time"]) == TIMES
    assert log["flow"][3] == "I/O Timeout"
    assert list(numbers(log).dropna()["flow"]) == FLOW[:3] + FLOW[4:5] + FLOW[6:]
    assert "'purity', with 1 sensor and 120 rows, of which 118 are clean" in account
    assert "\n" not in account
    assert [path.name for path in folder.iterdir()] == ["sensors.csv"]


def test_the_dow_layout_is_recognised(use):
    rng = np.random.default_rng(0)
    sensors = [f"x{number}:Column Reading {number}" for number in range(1, 41)]
    others = ["Avg_Outlet", "Avg_Delta", "y:Impurity", "Reflux/Feed Ratio", "Make/Reflux Ratio"]
    columns = {name: rng.normal(size=ROWS).round(3).tolist() for name in sensors + others}
    columns[sensors[4]][7] = columns["y:Impurity"][8] = columns["Avg_Delta"][9] = "!"
    account, log = use({"Date": MOMENTS} | columns, separator="")
    assert list(log) == ["time", *sensors, "y:Impurity"]
    assert list(log["time"]) == TIMES
    assert log["y:Impurity"][8] == "!"
    assert list(log[sensors[0]]) == columns[sensors[0]]
    assert "Dow" in account and "118 are clean" in account and "'Avg_Delta'" in account

    _, log = use({"Date": MOMENTS} | columns, "", target="Avg_Outlet", ignore=[sensors[0]])
    assert list(log) == ["time", *sensors[1:], "Avg_Outlet"]


def test_useless_columns_are_left_out_and_named(use):
    useless = {
        "empty": [""] * ROWS,
        "frozen": spoil([4.5] * ROWS, 0, "Bad"),
        "text": ["day", "night"] * (ROWS // 2),
        "row numbers": list(range(ROWS)),
    }
    account, log = use(plant(**useless, lab=PURITY), ignore=["LAB"])
    assert list(log) == ["time", "flow", "purity"]
    assert all(f"as {why}: {why!r}" in account for why in useless)
    assert "as ignored: 'lab'" in account


def test_the_chosen_target_goes_last(use):
    _, log = use(plant(), target="flow")
    assert list(log) == ["time", "purity", "flow"]


def test_trailing_remarks_are_not_the_target(use):
    account, log = use(plant() | {"remarks": spoil([""] * ROWS, 9, "2nd pump on")})
    assert list(log) == ["time", "flow", "purity"]
    assert "as text: 'remarks'" in account


def test_rows_without_dates_keep_their_order(use):
    account, log = use(plant(when=None))
    assert list(log["time"]) == list(range(1, ROWS + 1))
    assert list(log["purity"]) == PURITY
    assert "oldest first" in account


@pytest.mark.parametrize("when", [TIMES, None])
def test_titles_units_and_totals_are_not_readings(use, when):
    header, *rows = as_rows(plant(when=when, level=PURITY[::-1]))
    units, total = ["", "kg/h", "%", "ppm"][-len(header) :], ["Total", 1, 2, 3][: len(header)]
    account, log = use([["Unit 7"], [], header, units, *rows, total])
    assert list(log["flow"]) == FLOW
    assert "own: 4, 125." in account


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y, %H:%M:%S",
        "%d-%b-%y %H:%M",
        "%Y/%m/%d %H:%M",
    ]
    + ["%B %d, %Y %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%a %d/%m/%Y %H:%M"],
)
def test_dates_are_read_and_sorted(use, spelling):
    header, *rows = as_rows(plant(when=[moment.strftime(spelling) for moment in MOMENTS]))
    _, log = use([header, *rows[::-1]])
    assert list(log["time"]) == TIMES
    assert list(log["flow"]) == FLOW


def test_a_date_and_a_time_of_day_are_joined(use):
    days, clock = zip(*(time.split() for time in TIMES[::-1]), strict=True)
    _, log = use(plant(when=days, time=clock))
    assert list(log["time"]) == TIMES
    assert list(log["flow"]) == FLOW[::-1]


def test_elapsed_time_is_not_a_sensor(use):
    _, log = use(plant(when=None, Time=[5 * row for row in range(ROWS, 0, -1)]))
    assert list(log) == ["time", "flow", "purity"]
    assert list(log["flow"]) == FLOW[::-1]


def test_ambiguous_dates_do_if_the_order_is_the_same(use):
    when = [f"{1 + row // 24:02}/03/2024 {row % 24:02}:00" for row in range(ROWS)]
    account, log = use(plant(when=when))
    assert list(log["time"]) == when
    assert "kept as written" in account


@pytest.mark.parametrize(
    "separator, cell, other, value",
    [
        (";", "1,234", "0,5", 1.234),
        (";", "1.234", "0,5", 1234),
        (";", "1,234", "0.5", 1234),
        (",", "1.234", "7", 1.234),
        (",", "1,234.5", "7", 1234.5),
        ("\t", "−1\u00a0234,5", "7", -1234.5),
        (",", "－１２．５", "7", -12.5),
        (",", "12.5%", "7", 0.125),
        (";", "1,5E-03", "7", 0.0015),
        ("", 1.234, "0,5", 1.234),
        ("", "1,234", "0,5", 1.234),
    ],
)
def test_number_spellings(use, separator, cell, other, value):
    whole = [row % 7 for row in range(ROWS)]
    _, log = use(plant(flow=spoil(whole, 0, cell), purity=spoil(whole, 1, other)), separator)
    assert log["flow"][0] == value


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "3.4e38", "1e999", "NaN", "#N/A", "True"])
def test_no_bad_reading_passes_for_a_number(use, cell):
    account, log = use(plant(flow=spoil(FLOW, 0, cell)))
    assert np.isnan(numbers(log)["flow"][0])
    assert "119 are clean" in account


WHOLE = [row % 7 for row in range(ROWS)]
TWO_MONTHS = [f"{1 + row % 5:02}/{3 + row // 60:02}/2024" for row in range(ROWS)]
DAY_FIRST = [moment.strftime("%d/%m/%Y %H:%M") for moment in MOMENTS]


@pytest.mark.parametrize(
    "table, options, cause",
    [
        (as_rows(plant())[:1], {}, "0 rows"),
        (as_rows(plant())[:100], {}, "99 rows, and the assignment needs 100"),
        (as_rows(plant())[1:], {}, "row of column names"),
        ([["when", "flow", "flow"], *as_rows(plant())[1:]], {}, "called 'flow'"),
        (plant(), {"target": "purty"}, "no column 'purty' for --target. Did you mean 'purity'"),
        (plant(), {"ignore": ["zzz"]}, "--ignore. Its columns are 'when', 'flow', 'purity'"),
        (plant(), {"target": "flow", "ignore": ["flow"]}, "both the target and ignored"),
        (plant(), {"target": "when"}, "target 'when' is text"),
        (plant(), {"ignore": ["when", "flow", "purity"]}, "at least one column"),
        (plant(flow=None), {}, "at least one column"),
        (plant(flow=[1] * ROWS), {}, "no sensor is left"),
        (plant(purity=["0.5 ppm"] * ROWS), {}, "target 'purity' is text"),
        (plant(purity=[""] * ROWS), {"target": "purity"}, "target 'purity' is empty"),
        (plant(purity=[2] * ROWS), {}, "target 'purity' is frozen"),
        (plant(purity=spoil([2] * ROWS, 4, 3)), {}, "same value in over 90%"),
        (plant(flow=["Bad"] * 21 + FLOW[21:]), {}, r"only 99 rows.*'flow' \(21, such as 'Bad'\)"),
        (plant(time=PURITY), {}, "'time' is kept"),
        (plant(flow=spoil(FLOW, 2, "(1.5)")), {}, r"row 4 has '\(1.5\)' under 'flow'"),
        (plant(flow=spoil(WHOLE, 2, "1,234"), purity=WHOLE), {}, "row 4 has '1,234'.*thousands"),
        (plant(when=spoil(TIMES, 2, "2024-02-31 00:00")), {}, "row 4 .* not a date"),
        (plant(when=spoil(TIMES, 2, "14:05")), {}, "row 4 .* not a date"),
        (plant(when=TWO_MONTHS), {}, "row 2 has '01/03/2024'.*day or the month"),
        (plant(when=spoil(DAY_FIRST, 0, "01/31/2024")), {}, "day first, but row 2"),
        (plant(**{f"tag{n}": PURITY for n in range(150)}), {}, "151 sensors"),
    ],
)
def test_a_table_that_will_not_do_changes_nothing(use, folder, table, options, cause):
    (folder / "sensors.csv").write_text("earlier")
    with pytest.raises(CourseError, match=cause):
        use(table, **options)
    assert [path.read_text() for path in folder.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    "limit, value, cause", [("MOST_READINGS", 239, "at most 119 rows"), ("MOST_MB", 0, "larger")]
)
def test_a_large_table_is_refused(use, folder, monkeypatch, limit, value, cause):
    monkeypatch.setattr(sensor_table, limit, value)
    with pytest.raises(CourseError, match=cause):
        use(plant())
    assert not any(folder.iterdir())


def test_paths_that_will_not_do(use, folder, tmp_path):
    with pytest.raises(CourseError, match="absent.csv"):
        use_sensor_table(tmp_path / "absent.csv", folder)
    use(plant())
    with pytest.raises(CourseError, match="no assignment folder"):
        use_sensor_table(tmp_path / "plant.csv", tmp_path / "absent")
    with pytest.raises(CourseError, match="overwritten"):
        use_sensor_table(folder / "sensors.csv", folder)
    (folder / "sensors.csv").unlink()
    (folder / "sensors.csv").mkdir()
    with pytest.raises(CourseError, match="cannot be written"):
        use(plant())
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("seed", range(30))
def test_any_spelling_of_a_table_loads_as_that_table(use, seed):
    rng = np.random.default_rng(seed)
    width = rng.integers(2, 7)
    truth = (rng.normal(size=(ROWS, width)) * 10.0 ** rng.integers(0, 6, width)).round(2)
    truth[rng.integers(ROWS, size=10), rng.integers(width, size=10)] = np.nan
    separator, marks = rng.choice(["", ",", ";", "\t"]), rng.choice([",.", ".,", " ,", "'."])
    style = rng.choice([".2f", ",.2f", "+.2f", ".10e"])
    dates = rng.choice(["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%d %b %Y %H:%M"])

    def spell(value):
        if np.isnan(value):
            return str(rng.choice(["", "Bad", "!", "Comm Fail 3", "inf", "-"]))
        if not separator and rng.random() < 0.8:
            return value
        return format(value, style).translate(str.maketrans(",.", marks))

    names = [f"T{place} (°C)" for place in range(width)]
    columns = {name: list(map(spell, cells)) for name, cells in zip(names, truth.T, strict=True)}
    columns |= {"when": [moment.strftime(dates) for moment in MOMENTS], "stuck": [3] * ROWS}
    order = rng.permutation(list(columns)).tolist()
    header, *rows = as_rows({name: columns[name] for name in order})
    rng.shuffle(rows)

    account, log = use([header, *rows], str(separator), target=names[0])
    assert list(log) == ["time", *(name for name in order if name in names[1:]), names[0]]
    assert list(log["time"]) == TIMES
    np.testing.assert_allclose(numbers(log)[names], truth, rtol=1e-12)
    assert f"{np.isfinite(truth).all(axis=1).sum()} are clean" in account

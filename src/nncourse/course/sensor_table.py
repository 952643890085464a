"""Turn an instructor's own table into the `sensors.csv` that the soft-sensor assignment reads.

The result has a `time` column, the sensors and then the target, oldest row first. Numbers are
respelled as Python writes them. Bad readings stay as text, because removing them is an exercise.
"""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from nncourse import CourseError
from nncourse.datasets import SENSOR_FILE
from nncourse.tables import Table, read_table

# Early stopping scores on 8% of the clean rows, which means little below this.
FEWEST_CLEAN_ROWS = 100
# The table is copied and parsed for every submission, and a fit slows with every sensor.
MOST_MB = 50
MOST_READINGS = 1_000_000
MOST_SENSORS = 150

_LARGEST_READING = 1e30  # loggers write the largest float to mean "no value"
_FLATTEST_TARGET = 0.9  # the share of clean rows that one value of the target may fill

_DOW_TARGET = "y:Impurity"
_DOW_SENSOR = re.compile(r"x\d+ ?:")

_TIME_NAMES = {"time", "date", "datetime", "date time", "timestamp"}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"(?i)(?:[a-z]+,? )?(?:\d{{1,4}}[./-] ?\d\d?[./-] ?\d\d|\d{{4}}[./-]\d\d?[./-]\d|\d{{8}}T\d"
    rf"|\d\d?[a-z.]*[ /-]{_MONTH},?[ /-]\d\d|{_MONTH}[ -]\d\d?[a-z]*,?[ -]\d\d)"
)
_YEAR_LAST = r"^(?:[A-Za-z]+,? )?(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)(?!\d),?(.*)$"
_CLOCK = r"(?i)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?$"
_SUMMARY = r"(?i)(?:grand )?(?:totals?|sum|mean|average):?$"

# Full-width digits and punctuation, and the typographer's minus.
_PLAIN_SIGNS = str.maketrans("０１２３４５６７８９．，＋－−", "0123456789.,+--")
_SPELLINGS = {
    mark: re.compile(
        rf"([+-]?)(\d*|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}](\d*))?"
        r"([eE][+-]?\d{1,4})?( ?%)?",
    )
    for mark, group in [(".", ","), (",", ".")]
}
_ONLY_DIGITS_AND_SIGNS = r"[-+.,'() ]*\d[-+.,'()\d ]*$"


def use_sensor_table(
    table: Path, assignment_folder: Path, target: str | None = None, ignore: Sequence[str] = ()
) -> str:
    """Write `sensors.csv` into the assignment's source folder, and say what was done.

    `table` is Dow's impurity workbook, or any CSV file or workbook with a row for each moment.
    `target` is by default its last column of numbers; `ignore` names columns that are not inputs.
    Raises `CourseError`, having written nothing, if the table will not do.
    """
    if not assignment_folder.is_dir():
        raise CourseError(f"There is no assignment folder {assignment_folder}.")
    if table.is_file() and table.stat().st_size > MOST_MB * 2**20:
        raise CourseError(f"{table} is larger than {MOST_MB} MB. Export a shorter period.")
    source = read_table(table, is_header=lambda row: _DOW_TARGET in row)
    try:
        log, account = _normalise(source, target, ignore)
    except CourseError as error:
        raise CourseError(f"{table}: {error}") from None

    destination = assignment_folder / SENSOR_FILE
    if destination.exists() and destination.samefile(table):
        raise CourseError(f"{table} would be overwritten. Move it out of the assignment's folder.")
    unfinished = destination.with_name(f".{SENSOR_FILE}.part")
    try:
        log.to_csv(unfinished, index=False, lineterminator="\n")
        unfinished.replace(destination)
    except OSError as error:
        unfinished.unlink(missing_ok=True)
        raise CourseError(f"{destination} cannot be written: {error}") from error
    return f"Wrote {destination} from {table.name}. {account}"


def _normalise(
    source: Table, target: str | None, ignore: Sequence[str]
) -> tuple[pd.DataFrame, str]:
    cells = _cells(source)
    notes = []
    ignored = [_find_column(name, cells, "--ignore") for name in ignore]
    left_out = {"ignored": list(dict.fromkeys(ignored))}
    if target is not None and (target := _find_column(target, cells, "--target")) in ignored:
        raise CourseError(f"{target!r} cannot be both the target and ignored.")
    cells = cells.drop(columns=ignored)

    time_columns = _time_columns(cells.drop(columns=target or []))
    if _DOW_TARGET in cells and any(map(_DOW_SENSOR.match, cells)):
        notes.append("It has the layout of Dow's impurity workbook.")
        target = target or _DOW_TARGET
        wanted = [*time_columns, target, *filter(_DOW_SENSOR.match, cells)]
        left_out["not inputs"] = [name for name in cells if name not in wanted]
        cells = cells.drop(columns=left_out["not inputs"])

    stamps = pd.Series("", index=cells.index)
    for name in time_columns:
        stamps = (stamps + " " + cells[name]).str.strip()
    cells = cells.drop(columns=time_columns)
    if cells.shape[1] < 2:
        raise CourseError("it needs at least one column of sensor readings and one for the target.")
    # Remarks often come last. A column of "0.5 ppm" is no remark, and is refused further down.
    numeric = [name for name in cells if cells[name].str.match(r"[-+<>(]? ?[.,]?\d").mean() > 0.05]
    target = target or (numeric or cells.columns)[-1]

    # Units under the headings, repeated headings, totals and footnotes are not moments.
    if time_columns:
        is_moment = stamps.str.match(_DATE if _mostly(stamps, _DATE) else r"[-+]?\d")
        is_moment |= stamps.str.contains(r"\d") & cells.ne("").any(axis="columns")
    else:
        is_moment = ~cells.iloc[:, 0].str.match(_SUMMARY)
    numbers = _numbers(cells[is_moment], source.separator)
    if not time_columns:
        numbers = numbers.dropna(how="all")
    if len(skipped := cells.index.difference(numbers.index)):
        lack = "a time" if time_columns else "readings"
        notes.append(f"Skipped rows without {lack} of their own: {_some(skipped, 'd')}.")

    for name in numbers.columns.drop(target):
        if fault := _fault(cells.loc[numbers.index, name], numbers[name]):
            left_out.setdefault(fault, []).append(name)
    unused = {name for names in left_out.values() for name in names}
    sensors = [name for name in numbers if name not in unused and name != target]
    numbers = numbers[[*sensors, target]]
    cells = cells.loc[numbers.index, numbers.columns]
    clean = _check_usable(cells, numbers)

    times, order = _times(stamps[numbers.index], time_columns)
    log = _as_logged(cells, numbers).loc[times.index]
    if "time" in log:
        raise CourseError("the name 'time' is kept for the time column. Rename or --ignore it.")
    log.insert(0, "time", times)

    notes.append(
        f"The target is {target!r}, with {len(sensors)} sensor{'s' * (len(sensors) > 1)} and "
        f"{len(log):,} rows, of which {clean:,} are clean."
    )
    if clean < len(log):
        notes.append(f"Students will drop the others. {_worst_columns(cells, numbers)}")
    notes.append(order)
    notes += [f"Left out as {why}: {_some(names)}." for why, names in left_out.items() if names]
    return log, " ".join(notes)


def _cells(source: Table) -> pd.DataFrame:
    """The table as text, with distinct column names, indexed by each row's place in the file."""
    names = [" ".join(name.split()) for name in source.header]
    as_data = [
        bool(re.match(_DATE, name) or re.match(_ONLY_DIGITS_AND_SIGNS, name)) for name in names
    ]
    tag_numbers = not as_data[0] and all(map(str.isdigit, names[1:-1]))
    if sum(as_data) > len(names) / 2 and not tag_numbers:
        raise CourseError("its first row holds readings. Add a row of column names above it.")
    names = [name or f"column {place}" for place, name in enumerate(names, 1)]
    if repeated := [name for place, name in enumerate(names) if name in names[:place]]:
        raise CourseError(f"more than one column is called {repeated[0]!r}. Rename one of them.")
    if len(source.rows) < FEWEST_CLEAN_ROWS:
        raise CourseError(
            f"it has {len(source.rows)} rows, and the assignment needs {FEWEST_CLEAN_ROWS}."
        )
    cells = pd.DataFrame(source.rows, index=source.lines, columns=names, dtype=object)
    return cells.map(lambda cell: " ".join(cell.translate(_PLAIN_SIGNS).split())).astype(str)


def _find_column(name: str, cells: pd.DataFrame, option: str) -> str:
    if name in cells:
        return name
    alike = [known for known in cells if known.casefold() == " ".join(name.split()).casefold()]
    if len(alike) == 1:
        return alike[0]
    close = alike or get_close_matches(name, list(cells), n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are {_some(list(cells))}."
    raise CourseError(f"there is no column {name!r} for {option}. {hint}")


def _some(items: Sequence[object], style: str = "", most: int = 8) -> str:
    shown = ", ".join(format(item, style) if style else repr(item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def _mostly(column: pd.Series, pattern: str) -> bool:
    return column[column != ""].head(200).str.match(pattern).mean() > 0.5


def _first(cells: pd.Series, where: pd.Series) -> str:
    """Point to the first offending cell."""
    row = where.idxmax()
    return f"row {row} has {cells[row]!r}" + (f" under {cells.name!r}" if cells.name else "")


def _time_columns(cells: pd.DataFrame) -> list[str]:
    """The column that dates the rows, if any, and a separate one for the time of day, if any."""
    dates = [name for name in cells if _mostly(cells[name], _DATE)]
    clocks = [name for name in cells if _mostly(cells[name], _CLOCK)]
    if dates:
        return dates[:1] if _mostly(cells[dates[0]], r".*\d:\d") else dates[:1] + clocks[:1]
    named = [n for n in cells if n.casefold() in _TIME_NAMES and _mostly(cells[n], r"[-+]?\d")]
    return (named or clocks)[:1]


def _times(stamps: pd.Series, columns: list[str]) -> tuple[pd.Series, str]:
    """The `time` column, oldest first, and a sentence on how that order was found."""
    origin = " and ".join(map(repr, columns))
    in_order = f"Rows are in order of {origin}."
    if not _mostly(stamps, _DATE):
        counts = stamps.map(lambda stamp: _number(stamp, ".")).astype(float)
        if counts.notna().all() and counts.is_unique:  # not, say, the hour of the day
            return stamps[counts.sort_values().index], in_order
        times = stamps if columns else pd.Series(range(1, len(stamps) + 1), index=stamps.index)
        return times, "No dates were found, so the rows are taken to be oldest first."

    first, second, year, rest = (part for _, part in stamps.str.extract(_YEAR_LAST).items())
    year = year.mask(year.str.len() == 2, year.lt("69").map({True: "20", False: "19"}) + year)
    day_first, month_first = first.astype(float) > 12, second.astype(float) > 12
    if day_first.any() and month_first.any():
        raise CourseError(
            f"{_first(stamps, day_first)}, with the day first, but {_first(stamps, month_first)}. "
            "Write every date like 2024-01-31."
        )

    def read(month: pd.Series, day: pd.Series) -> pd.Series:
        spelled = (year + "-" + month + "-" + day + rest).fillna(stamps)
        moments = pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True)
        if (unread := moments.isna() | ~stamps.str.match(_DATE)).any():
            raise CourseError(
                f"{_first(stamps, unread)}, which is not a date. Write it like 2024-01-31 14:05."
            )
        return moments.dt.tz_localize(None).sort_values(kind="stable")

    moments = read(first, second) if month_first.any() else read(second, first)
    unsure = first.notna() & (first.astype(float) != second.astype(float))
    if unsure.any() and not day_first.any() and not month_first.any():
        if not read(first, second).index.equals(moments.index):
            raise CourseError(
                f"{_first(stamps, unsure)}, in which either the day or the month may come first, "
                "and the order of the rows depends on which. Write the dates like 2024-01-31."
            )
        either = "Its dates are kept as written: day first or month first, that order is the same."
        return stamps[moments.index], f"{in_order} {either}"
    return moments.astype(str), in_order


def _number(cell: str, decimal_mark: str) -> float:
    """The cell's value if it is a number written with this decimal mark, or else NaN."""
    found = _SPELLINGS[decimal_mark].fullmatch(cell)
    if not found or not (found[2] or found[3]):
        return math.nan
    sign, whole, fraction, exponent, percent = found.groups("")
    spelled = f"{sign}{''.join(filter(str.isdigit, whole))}.{fraction}{exponent}"
    value = float(Decimal(spelled) / 100 if percent else spelled)
    return value if abs(value) <= _LARGEST_READING else math.nan


def _numbers(cells: pd.DataFrame, separator: str) -> pd.DataFrame:
    """Read every cell, with NaN for a bad reading.

    1,234 has two readings. Other cells decide between them: its column's, or else the table's.
    """
    point, comma = (cells.map(_number, decimal_mark=mark).astype(float) for mark in ".,")
    needs_point, needs_comma = point.notna() & comma.isna(), comma.notna() & point.isna()
    two_ways = point.notna() & comma.notna() & (point != comma)
    has_comma = cells.map(lambda cell: "," in cell).astype(bool)
    if not separator:  # a workbook's own numbers come with a point, whatever its text cells use
        needs_point &= has_comma
        two_ways &= has_comma

    numbers = point.fillna(comma)
    in_table = needs_point.any(axis=None), needs_comma.any(axis=None)
    for name in cells.columns[two_ways.any()]:
        in_column = needs_point[name].any(), needs_comma[name].any()
        uses_point, uses_comma = in_column if any(in_column) else in_table
        if separator == "," and not has_comma[name].any():
            continue
        if uses_point == uses_comma:
            raise CourseError(
                f"{_first(cells[name], two_ways[name])}, whose mark may be a decimal mark or a "
                "thousands separator. Save the table as .xlsx, with its numbers stored as numbers."
            )
        if uses_comma:
            numbers[name] = numbers[name].mask(two_ways[name], comma[name])

    # Dropping (1.5) or 1.5- as a bad reading would silently lose every negative value.
    for name in cells.columns[numbers.notna().any()]:
        unread = cells[name][numbers[name].isna()]
        if (misspelt := unread.str.match(_ONLY_DIGITS_AND_SIGNS)).any():
            raise CourseError(
                f"{_first(unread, misspelt)}, which cannot be read as a number. "
                "Write it like -1234.5, or --ignore the column."
            )
    return numbers


def _fault(cells: pd.Series, numbers: pd.Series) -> str | None:
    """Why a column is of no use as a sensor or target, if it is not."""
    if numbers.isna().all():
        return "text" if cells.ne("").any() else "empty"
    if numbers.nunique() == 1:
        return "frozen"
    steps = numbers.diff().iloc[1:]
    return "row numbers" if steps.eq(1).all() or steps.eq(-1).all() else None


def _check_usable(cells: pd.DataFrame, numbers: pd.DataFrame) -> int:
    """Enforce the limits on the chosen columns, the target last, and count the clean rows."""
    *sensors, target = numbers.columns
    if fault := _fault(cells[target], numbers[target]):
        raise CourseError(f"the target {target!r} is {fault}. Name another with --target.")
    if not sensors:
        raise CourseError("no sensor is left: every other column is empty, frozen or text.")
    if len(sensors) > MOST_SENSORS:
        raise CourseError(
            f"it has {len(sensors)} sensors, and the limit is {MOST_SENSORS}. "
            "Delete or --ignore some."
        )
    if numbers.size > MOST_READINGS:
        raise CourseError(
            f"it has {numbers.size:,} readings, and the limit is {MOST_READINGS:,}. "
            f"Keep at most {MOST_READINGS // numbers.shape[1]:,} rows."
        )
    clean = numbers.dropna()
    if len(clean) < FEWEST_CLEAN_ROWS:
        advice = f" {_worst_columns(cells, numbers)} Try --ignore." * (len(clean) < len(numbers))
        raise CourseError(
            f"only {len(clean)} rows have a number in every column, and the assignment needs "
            f"{FEWEST_CLEAN_ROWS}.{advice}"
        )
    if clean[target].value_counts(normalize=True).max() > _FLATTEST_TARGET:
        raise CourseError(
            f"the target {target!r} has the same value in over {_FLATTEST_TARGET:.0%} of the clean "
            "rows, which leaves little to predict. Name another with --target."
        )
    return len(clean)


def _worst_columns(cells: pd.DataFrame, numbers: pd.DataFrame) -> str:
    bad = numbers.isna()
    counts = bad.sum().sort_values(ascending=False, kind="stable")
    worst = []
    for name, count in counts[counts > 0].head(3).items():
        commonest = cells[name][bad[name]].mode()[0]
        example = repr(commonest[:30]) if commonest else "an empty cell"
        worst.append(f"{name!r} ({count:,}, such as {example})")
    return f"The most bad readings are in {', '.join(worst)}."


def _as_logged(cells: pd.DataFrame, numbers: pd.DataFrame) -> pd.DataFrame:
    """Numbers where there are any, and elsewhere text that pandas will not take for a number."""
    text = cells.where(numbers.isna(), "")
    text = text.mask(text.apply(pd.to_numeric, errors="coerce").notna(), "Bad")  # such as "inf"
    return numbers.astype(object).where(numbers.notna(), text)

"""The course's two tables. `data/README.md` describes their columns and where they come from."""

import io
from functools import lru_cache
from pathlib import Path

import pandas as pd

from nncourse import bundled

SENSOR_FILE = "sensors.csv"


def load_churn() -> pd.DataFrame:
    """Load a grocer's households, one to a row.

    The columns are seven numeric features, the category `shopping_days`, and `churned` (0 or 1).
    """
    return _parse(bundled("data/churn.csv").read_bytes()).copy()


def load_sensors() -> pd.DataFrame:
    """Load a plant's log, oldest row first: `time`, the sensors, and last of all the target.

    The readings are as they were logged, so a column may hold text such as `Bad` among its numbers.
    A `sensors.csv` in the current folder takes the place of the course's own table.
    """
    path = Path(SENSOR_FILE)
    if not path.is_file():
        path = bundled(f"data/{SENSOR_FILE}")
    return _parse(path.read_bytes()).copy()


@lru_cache(maxsize=3)
def _parse(content: bytes) -> pd.DataFrame:
    # Keyed on the content, which is far quicker to read than to parse and can never be stale.
    return pd.read_csv(io.BytesIO(content), low_memory=False)

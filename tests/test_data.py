"""The two tables, their loaders and the script that rebuilds them."""

import runpy
import shutil

import pandas as pd
import pytest

from nncourse import bundled
from nncourse.datasets import load_churn, load_sensors


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def rebuild():
    return runpy.run_path(str(bundled("data/rebuild.py")))


def test_churn_is_as_documented():
    churn = load_churn()
    assert churn.shape == (2452, 9)
    assert churn["churned"].value_counts().to_dict() == {0: 2235, 1: 217}
    assert set(churn["shopping_days"]) == {"weekday", "weekend", "mixed"}
    assert churn.select_dtypes("number").shape[1] == 8
    assert churn.notna().all(axis=None)
    readme = bundled("data/README.md").read_text(encoding="utf-8")
    assert all(f"| `{column}` |" in readme for column in churn)


def test_sensors_keep_their_text_readings():
    sensors = load_sensors()
    assert sensors.shape == (3169, 90)
    assert (sensors.columns[0], sensors.columns[-1]) == ("time", "tag100")
    assert sensors["time"].is_monotonic_increasing
    readings = sensors.drop(columns="time")
    numbers = readings.apply(pd.to_numeric, errors="coerce")
    assert set(readings.to_numpy()[numbers.isna()]) == {"Bad", "Inp OutRange", "Scan Timeout"}
    assert len(numbers.dropna()) == 2998
    assert numbers.nunique().min() > 1


@pytest.mark.parametrize("load", [load_churn, load_sensors])
def test_changing_a_loaded_table_does_not_change_the_next(load):
    table = load()
    before = table.copy()
    table.iloc[0, -1] = 99
    del table[table.columns[1]]
    pd.testing.assert_frame_equal(load(), before)


def test_a_table_in_the_current_folder_takes_over(tmp_path):
    own = tmp_path / "sensors.csv"
    for reading in (1, 2):
        own.write_text(f"time,T °C,purity\n0,Bad,{reading}\n", encoding="utf-8")
        assert load_sensors().to_dict("list") == {"time": [0], "T °C": ["Bad"], "purity": [reading]}
    own.unlink()
    assert load_sensors().columns[-1] == "tag100"


def test_churn_features_use_only_the_past(rebuild):
    lines = [
        (1, 10, "2017-02-01 12:00", 5.00),
        (1, 11, "2017-08-05 12:00", 2.00),
        (1, 12, "2017-10-30 12:00", 1.10),
        (1, 12, "2017-10-30 12:00", 6.90),
        (1, 13, "2017-11-02 00:00", 99.00),
        (2, 20, "2017-10-01 12:00", 4.00),
        (3, 30, "2017-12-01 12:00", 7.00),
    ]
    columns = ["household_id", "basket_id", "transaction_timestamp", "sales_value"]
    transactions = pd.DataFrame(lines, columns=columns).astype({columns[2]: "datetime64[ns]"})
    assert rebuild["churn"](transactions).to_numpy().tolist() == [
        [2, 273, 3, 15.0, 5.0, 0, 6.0, "mixed", 0],
        [31, 31, 1, 4.0, 4.0, 1, 4.0, "weekend", 1],
    ]


def test_rebuilding_refuses_another_wheel(rebuild, tmp_path):
    shutil.copy(__file__, tmp_path / "bibmon-1.2.0-py3-none-any.whl")
    with pytest.raises(SystemExit, match="not the pinned wheel"):
        rebuild["PLANT"].read(tmp_path)

"""Receipts in several files: orders beside their lines, and exports that overlap."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import optrec
from optrec import Receipts, synthetic
from tests.support.shop_files import read

LINES = "orderID,productID,unitPrice,quantity\n1,x,10.00,2\n1,y,5.00,1\n2,y,5.00,4\n3,x,10.00,9\n"


@pytest.mark.parametrize("key", ["orderID", "Order ID", "id"])
def test_orders_are_joined_to_their_lines(tmp_path, key):
    orders = f"""
        {key},customerID,orderDate,status,amount,order_number
        1,A,2026-01-05,paid,31.00,17
        2,B,2026-01-06,paid,26.00,18
        3,B,2026-01-07,cancelled,96.00,19
        """
    for files in ((orders, LINES), (LINES, orders)):
        found = read(tmp_path, *files)
        assert (found.prices, found.budgets) == ({"x": 10, "y": 5}, {"A": 25, "B": 20})


def test_several_files_of_orders_and_a_line_without_one(tmp_path):
    head = "order_id,customer_id,date,status,discount_amount\n"
    first = f"{head}1,A,2026-01-05,paid,5\n2,B,2026-01-06,paid,0"
    found = read(tmp_path, first, f"{head}2,B,2026-01-06,cancelled,0", LINES)
    assert found.budgets == {"A": 20}
    assert any("1 line with no order" in note for note in found.receipts.notes)


@pytest.mark.parametrize(
    ("orders", "words"),
    [
        ("orderID,customerID\n1,A\n1,B", "row 3.*also in an earlier row"),
        ("orderID,customerID\n8,A", "No orderid of"),
        ("ref,customerID\n1,A", "--column basket=HEADER"),
    ],
)
def test_orders_that_cannot_be_joined(tmp_path, orders, words):
    with pytest.raises(optrec.InputError, match=words):
        read(tmp_path, orders, LINES)


def purchases(receipts):
    frame = receipts.purchases.drop(columns="basket")
    return frame.sort_values(list(frame)).reset_index(drop=True)


def test_a_table_split_into_orders_and_lines_reads_as_before():
    till = synthetic.receipts(30, 40, 600).lines
    orders = till[["basket", "user", "time"]].drop_duplicates().sample(frac=1, random_state=0)
    joined = Receipts([orders, till.drop(columns=["user", "time"])])
    pd.testing.assert_frame_equal(purchases(joined), purchases(Receipts(till)))


@pytest.mark.parametrize("without", [[], ["basket"]])
def test_overlapping_exports_read_as_one(without):
    till = synthetic.receipts(30, 15, 2_000).lines.drop(columns=without)
    month = till["time"].dt.month
    exports = [till[month.between(first, last)] for first, last in ((5, 9), (1, 6), (6, 12))]
    pd.testing.assert_frame_equal(purchases(Receipts(exports)), purchases(Receipts(till)))


def test_like_lines_in_the_files_of_two_tills_both_count(tmp_path):
    head = "user,item,date,price\n"
    tills = f"{head}a,x,2026-03-01,10\nb,y,2026-03-01,5", f"{head}a,x,2026-03-01,10\nc,y,2026-03-01,5"
    assert read(tmp_path, *tills).budgets == {"a": 20, "b": 5, "c": 5}


def test_an_order_may_continue_in_the_next_file(tmp_path):
    head = "order_id,user,item,date,quantity,price\n"
    first = f"{head}1,a,x,2026-03-01,1,10\n1,a,y,2026-03-01,2,5"
    second = f"{head}1,a,z,2026-03-01,1,3\n1,a,y,2026-03-04,-1,5"
    assert read(tmp_path, first, second).budgets == {"a": 18}


EVENING = pd.to_datetime(["2026-01-05 15:50", "2026-01-05 16:10", "2026-01-06 15:00"]).tz_localize(
    "America/Los_Angeles"
)
TILL = pd.DataFrame({"user": "u", "item": list("abc"), "time": EVENING.tz_convert("UTC")})


def baskets(receipts):
    return np.bincount(receipts.purchases["basket"]).tolist()


@pytest.mark.parametrize("form", ["typed", "text", "unix"])
def test_midnight_in_utc_does_not_split_a_visit(form):
    times = {"typed": TILL["time"], "text": TILL["time"].astype(str), "unix": TILL["time"].map(pd.Timestamp.timestamp)}
    assert baskets(Receipts(TILL.assign(time=times[form]))) == [2, 1]


def test_times_without_a_zone_keep_their_calendar_days():
    assert baskets(Receipts(TILL.assign(time=TILL["time"].dt.tz_localize(None)))) == [1, 2]


def test_the_shops_zone_gives_its_clock():
    receipts = Receipts(TILL, timezone="America/Los_Angeles")
    assert receipts.period == ("2026-01-05 15:50:00", "2026-01-06 15:00:00")
    assert [len(part) for part in receipts.split("2026-01-06")] == [2, 1]
    assert [len(part) for part in receipts.split("2026-01-06T00:00Z")] == [1, 2]
    with pytest.raises(optrec.InputError, match="no time zone 'Mars'"):
        Receipts(TILL, timezone="Mars")


@pytest.mark.parametrize(("time", "day"), [("time", "date"), ("timestamp", "date"), ("event_time", "dt")])
def test_a_date_beside_the_time_is_the_shops_day(time, day):
    till = TILL[["user", "item"]].assign(**{time: TILL["time"].dt.tz_localize(None), day: EVENING.strftime("%Y-%m-%d")})
    receipts = Receipts(till)
    assert (baskets(receipts), receipts.period[0]) == ([2, 1], "2026-01-05 23:50:00")


def test_a_date_that_is_not_the_times_own_needs_a_choice():
    with pytest.raises(optrec.InputError, match="timestamp and date could each be the time"):
        Receipts(TILL.rename(columns={"time": "timestamp"}).assign(date="2026-02-01"))


@pytest.mark.parametrize("header", ["t_dat", "TRANSACTION_DT", "order_purchase_timestamp", "date_created", "ds"])
def test_other_headers_of_the_time(header):
    till = pd.DataFrame({"user": ["u"], "item": "a", header: "2026-03-01", "ship_date": "2026-03-09"})
    assert Receipts(till).period[0] == "2026-03-01"


def write_as_spark(frame, file):
    """Spark stores a time in UTC as INT96, which has no zone."""
    file.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(frame), file, use_deprecated_int96_timestamps=True, store_schema=False)


def test_sparks_times_are_in_utc(tmp_path):
    write_as_spark(TILL, tmp_path / "part-00000.snappy.parquet")
    assert baskets(Receipts.read(tmp_path)) == [2, 1]
    assert Receipts.read(tmp_path, timezone="America/Los_Angeles").period[0] == "2026-01-05 15:50:00"


@pytest.mark.parametrize("folders", ["date=%Y-%m-%d", "dt=%Y%m%d", "year=%Y/month=%m/day=%d"])
@pytest.mark.parametrize("columns", [["user", "item"], ["user", "item", "time"]])
def test_dates_that_are_partition_keys(tmp_path, folders, columns):
    for folder, part in TILL[columns].groupby(EVENING.strftime(folders)):
        write_as_spark(part.reset_index(drop=True), tmp_path / folder / "part-0.parquet")
    for source in (tmp_path, tmp_path / re.sub("%.", "*", folders.replace("%Y%m%d", "*")) / "*.parquet"):
        receipts = Receipts.read(source)
        assert (baskets(receipts), [time[:10] for time in receipts.period]) == ([2, 1], ["2026-01-05", "2026-01-06"])


def test_like_lines_in_the_parts_of_one_table_both_count(tmp_path):
    for number in range(2):
        write_as_spark(TILL, tmp_path / f"part-0000{number}.parquet")
    assert len(Receipts.read(tmp_path)) == 6


def test_the_fence_of_a_pasted_table_is_no_customer(tmp_path):
    found = read(tmp_path, "```csv\nuser,item,price\na,x,3\n```", users="```csv\nuser,budget\na,5\n```")
    assert found.budgets == {"a": 5}

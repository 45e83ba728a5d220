"""Reading receipts, netting returns, and estimating prices and budgets."""

import uuid

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec import Receipts
from optrec.data.receipts.money import estimate


def lines(text, names="user item quantity time"):
    return pd.DataFrame([row.split() for row in text.split(",")], columns=names.split())


def test_returns_cancel_the_latest_earlier_purchases_as_a_stack_would():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"user": rng.integers(0, 6, 600), "item": rng.integers(0, 8, 600), "time": range(600)})
    frame["quantity"] = rng.choice([-3, -2, -1, 1, 2, 3], 600)
    stacks = {}
    for user, item, time, quantity in frame.itertuples(index=False):
        stack = stacks.setdefault((user, item), [])
        if quantity > 0:
            stack.extend([time] * quantity)
        else:
            del stack[quantity:]
    expected = pd.Series([time for stack in stacks.values() for time in stack]).value_counts().to_dict()
    found = Receipts(frame.sample(frac=1, random_state=1).assign(price=2.5)).purchases
    assert dict(zip(found["time"], found["quantity"].round(6), strict=True)) == expected
    assert found["amount"].to_numpy() == pytest.approx(2.5 * found["quantity"].to_numpy())


@pytest.mark.parametrize("column", [{"quantity": [1, 1, -1]}, {"amount": [2, 3, -2]}, {"event": ["buy", "", "Refund"]}])
def test_each_way_to_write_a_return(column):
    receipts = Receipts(pd.DataFrame({"user": "u", "item": ["a", "b", "a"], **column}))
    assert receipts.purchases["item"].tolist() == ["b"]


def test_a_later_return_does_not_leak_into_the_earlier_part():
    earlier, later = Receipts(lines("u a 1 2026-01-01, u a -1 2026-02-01, u b 1 2026-02-02")).split("2026-01-15")
    assert (earlier.purchases["item"].tolist(), later.purchases["item"].tolist()) == (["a"], ["b"])
    with pytest.raises(optrec.InputError, match="leaves one part empty"):
        earlier.split("2030-01-01")


def test_a_share_holds_out_the_latest_purchases():
    earlier, later = Receipts(pd.DataFrame({"user": "u", "item": range(10), "time": range(10)})).split(0.2)
    assert (len(earlier), later.purchases["item"].tolist()) == (8, [8, 9])


@pytest.mark.parametrize(
    "times",
    [
        ["2026-02-01", "2026-02-13"],
        ["2026-02-01 00:00:00", "2026-02-13T00:00:00Z"],
        ["2026-02-01T01:00+01:00", "2026/02/13"],
        ["2/1/2026", "2/13/2026"],
        ["1/2/2026", "13/2/2026"],
        ["01.02.2026", "13.02.26"],
        ["2/1/26 12:00 AM", "2/13/26 12:00 AM"],
        ["1 Feb 2026", "February 13, 2026"],
        ["01-Feb-26", "13-Feb-26"],
        ["20260201", "20260213"],
        ["01022026", "13022026"],
        [2012026, 2132026],
        ["1-Feb-26 00:00:00.000", "Feb 12, 2026, 7:00 pm -0500"],
        [202602010000, 202602130000],
        ["2026-02-01 02:00 UTC+02:00", "2026-02-12 23:00 GMT-01:00"],
        [1769904000, 1770940800],
        [1769904000000, 1770940800000],
        [46054, 46066],
        pd.to_datetime(["2026-02-01", "2026-02-13"]),
        pd.to_datetime(["2026-02-01", "2026-02-13"]).date,
    ],
    ids=str,
)
def test_dates_as_people_write_them(times):
    found = Receipts(pd.DataFrame({"user": "u", "item": ["a", "b"], "time": times})).purchases["time"]
    assert found.tolist() == [pd.Timestamp("2026-02-01"), pd.Timestamp("2026-02-13")]


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (["1/2/2026", "3/4/2026"], "row 0.*'1/2/2026'.*--dates day-first"),
        (["13/2/2026", "2/13/2026"], "row 1.*the dates are day-first"),
        (["2026-02-01", "soon"], "row 1.*'soon', which is not a date"),
        (["2026-02-01", "2026-02-30"], "row 1.*not a date"),
        (["20/07/18", "20/07/19", "20/08/03"], "--dates year-first"),
        (["10:30", "11:00"], "not a date"),
        (["Mar 5", "Mar 6"], "not a date"),
        ([20260201, 20260231], "row 1.*not a date"),
        (["2026-02-01", ""], "row 1.*time is empty"),
    ],
)
def test_unclear_dates_are_refused(times, words):
    with pytest.raises(optrec.InputError, match=words):
        Receipts(pd.DataFrame({"user": "u", "item": "a", "time": times}))


def test_the_order_of_day_and_month_comes_from_the_user_or_from_another_file():
    first = lines("u a 1 1/2/2026")
    second = lines("u b 1 13/2/2026")
    assert Receipts(first, dates="month-first").period[0] == "2026-01-02"
    assert Receipts([first, second]).period == ("2026-02-01", "2026-02-13")


def test_files_as_a_shop_exports_them(tmp_path):
    head = "InvoiceNo;StockCode;Description;Qty;InvoiceDate;UnitPrice;CustomerID\n"
    (tmp_path / "1.csv").write_bytes(
        f"{head}1;007;Thé;2;01.02.2026;1,50;17.0\n2;7;Jam;1;01.02.2026;3,00;\n".encode("cp1252")
    )
    (tmp_path / "2.csv").write_text(f"{head}3;7;Jam;1;02.02.2026;3,00;17\n")
    for source in (tmp_path, tmp_path / "*.csv", [tmp_path / "1.csv", tmp_path / "2.csv", tmp_path / "1.csv"]):
        receipts = Receipts.read(source)
        assert receipts.purchases[["user", "item", "amount"]].to_numpy().tolist() == [["17", "007", 3], ["17", "7", 3]]
        assert receipts.items.seen["name"].to_pylist() == ["Thé", "Jam"]
        assert "1 line without a customer, used only for prices." in receipts.notes


def test_a_header_that_could_be_either_needs_a_choice():
    frame = pd.DataFrame({"customer_id": ["c"], "household_id": ["h"], "sku": ["a"]})
    with pytest.raises(optrec.InputError, match="customer_id and household_id could each be the user"):
        Receipts(frame)
    assert Receipts(frame, columns={"user": "household_id"}).purchases["user"].tolist() == ["h"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([{"item": ["a"]}], "no 'user' column"),
        ([{"user": [""], "item": ["a"]}], "no line has both"),
        ([{"user": ["u"], "item": ["a"], "event": ["sniff"]}], "event is 'sniff'"),
        ([{"user": ["u"], "item": ["a"], "quantity": ["two"]}], "quantity is 'two'"),
        ([{"user": ["u"], "item": ["a"]}, {"item": ["z"]}], "No item of the receipts is in"),
        ([[{"user": ["u"], "item": ["a"]}, {"user": ["u"], "item": ["a"], "amount": [1]}]], "has no amount column"),
    ],
)
def test_bad_receipts(arguments, words):
    with pytest.raises(optrec.InputError, match=words):
        Receipts(*arguments)


def test_prices_profits_and_budgets_worked_by_hand():
    sales = lines(
        "u a 2 4 1 1, u b 1 6 3 1, u a 1 3.00 0.80 2, u a 10 20.00 3.60 3, v c 1 1.00 0.10 4, w c 1 1 0.1 5",
        "user item quantity amount profit basket",
    )
    items = pd.DataFrame({"item": list("abcd"), "price": [None, 5, 1, 4], "cost": [None, None, 0.7, None]})
    users = pd.DataFrame({"user": list("uvwx"), "budget": [None, 50, None, None]})
    found = estimate(Receipts(sales, items, users), margin=0.25)
    assert found.price.tolist() == [2, 5, 1, 4]  # a sold at 2, 3 and 2
    assert found.profit.tolist() == [0.4, 2.5, 0.3, 1]  # 5.40 / 27 of 2; half of 5; price less cost; the margin
    assert found.budget.tolist() == [10, 50, 1, 10]  # the median of 10, 3 and 20; given; one basket; the median user


def test_a_price_follows_a_rise():
    sales = pd.DataFrame({"user": "u", "item": "a", "time": range(100), "price": [1.0] * 80 + [1.2] * 20})
    assert estimate(Receipts(sales), None).price.tolist() == [1.2]


def test_the_earlier_part_has_no_label_from_a_later_line():
    receipts = Receipts(lines("u a 1 silver, u a 5 gold, v a 6 gold", "user item time segment"))
    assert receipts.users.seen["segment"].to_pylist() == ["gold", "gold"]
    assert receipts.split(3)[0].users.seen["segment"].to_pylist() == ["silver", None]


def test_goods_sold_by_the_gram_are_priced_by_the_usual_line():
    sales = pd.DataFrame({"user": "u", "item": "rice", "quantity": [500, 800, 2000], "price": 0.004})
    found = estimate(Receipts(sales), 0.25)
    assert (found.price, found.profit, found.units) == ([3.2], [0.8], [800])


def test_a_refund_cancels_only_what_it_would_buy():
    found = Receipts(lines("u a 50, u a -5, u b 20, u b -20, u c -1", "user item amount")).purchases
    assert found[["item", "amount"]].to_numpy().tolist() == [["a", 45]]


def test_an_id_that_may_be_the_lines_own_needs_a_table():
    till = {"ref": [1, 2], "user": ["u", "v"], "product_id": [2, 2]}
    items = {"ref": [1, 2]}
    with pytest.raises(optrec.InputError, match=r"--column items\.item=ref"):
        Receipts(till, items, columns={"item": "ref"})
    assert Receipts(till, items, columns={"items.item": "ref"}).purchases["item"].tolist() == [2, 2]
    assert Receipts(till | {"id": [1, 2]}, {"id": [1, 2]}).purchases["item"].tolist() == [2, 2]


def test_columns_that_mean_something_else():
    till = lines(
        "u a Jane Promo 1035 2026-02-01, v a John Promo 900 2026-02-02", "user item name action time order_date"
    )
    with pytest.raises(optrec.InputError, match="--column event="):
        Receipts(till)
    receipts = Receipts(till, columns={"event": ""})
    assert (receipts.period, "name" in receipts.items) == (("2026-02-01", "2026-02-02"), False)
    assert "name" in Receipts(till.assign(name="Tea"), columns={"event": ""}).items


def test_a_description_comes_from_the_latest_line_that_has_one():
    old = lines("u a 1 Tea Drinks", "user item time title category")
    new = lines("u a 2", "user item time")
    items = Receipts([old, new.assign(title="")]).items
    assert [items.labels(header).names.to_pylist() for header in ("Title", "category")] == [["Tea"], ["Drinks"]]


def test_a_cost_or_a_viewed_price_on_the_receipts_is_used():
    assert estimate(Receipts(lines("u a 6", "user item cost"), {"item": ["a"], "price": [10]}), 0.1).profit == [4]
    assert estimate(
        Receipts(lines("u a view 3, u b view 9, u b buy 5", "user item event price")), 0
    ).price.tolist() == [3, 5]


def test_ids_that_are_no_text():
    key = uuid.UUID(int=7)
    found = Receipts(pd.DataFrame({"user": [key], "item": [b"\xff\x00"]})).purchases
    assert found[["user", "item"]].to_numpy().tolist() == [[str(key), "ff00"]]


@pytest.mark.parametrize("times", [["20/07/18", "20/08/03"], [200718, 200803]])
def test_the_year_may_come_first(times):
    receipts = Receipts(pd.DataFrame({"user": "u", "item": "a", "time": times}), dates="year-first")
    assert receipts.period == ("2020-07-18", "2020-08-03")
    assert receipts.split("20/08/01")[1].period == ("2020-08-03",) * 2


@pytest.mark.parametrize("header", ["Quantity Sold", "Units Sold", "QtyOrdered", "Sales Qty", "QtyShipped"])
def test_a_quantity_by_another_name(header):
    found = Receipts(pd.DataFrame({"user": "u", "item": "a", header: [3, -1]})).purchases
    assert found["quantity"].round(6).tolist() == [2]


def test_a_column_that_may_be_the_quantity_is_no_guess():
    frame = pd.DataFrame({"user": "u", "item": ["a"], "Qty in box": 6, "price": 2})
    with pytest.raises(optrec.InputError, match="qty_in_box may be the quantity"):
        Receipts(frame)
    assert Receipts(frame, columns={"quantity": ""}).purchases["amount"].tolist() == [2]


@pytest.mark.parametrize("headers", ["date time", "order_date order_time", "day time"])
@pytest.mark.parametrize("clocks", [("09:00", "15:00:00"), ("9:00AM", "3:00pm"), ("1899-12-30T09:00:00", "15:00")])
def test_a_time_of_day_beside_the_date_orders_the_lines(headers, clocks):
    till = lines(f"u a 1 2026-02-01 {clocks[1]}, u a -1 2026-02-01 {clocks[0]}", f"user item quantity {headers}")
    found = Receipts(till, columns={"time": "day"} if "day" in till else None).purchases
    assert found["time"].tolist() == [pd.Timestamp("2026-02-01 15:00")]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("u a buy 100 1, u a refund -5 2", [95]),
        ("u a buy 10 1, u a buy 20 2, u a refund 25 3", [5]),
        ("u a buy 8 1, u a buy 10 2, u a buy -8 3, u a buy -10 4", []),
        ("u a buy 10 1, u a return -9 2", []),
        ("u a buy 20 1, u a buy -20 2, u a buy 40 3", [40]),
    ],
)
def test_a_refund_cancels_the_latest_money_spent(text, left):
    assert Receipts(lines(text, "user item event amount time")).purchases["amount"].round(6).tolist() == left


@pytest.mark.parametrize("word", ["NA", "NULL", r"\N", "Guest", "Walk-in Customer"])
def test_a_word_for_no_customer(word):
    till = pd.DataFrame({"user": ["17.0", word], "item": "a"})
    assert Receipts(till, users={"user": [17]}).purchases["user"].tolist() == [17]
    assert Receipts(till, users={"user": ["17.0", word]}).purchases["user"].tolist() == ["17.0", word]


@pytest.mark.parametrize("listed", [{}, {"price": [0.008, 0.014]}])
def test_a_listed_cost_is_for_the_same_measure_as_the_price(listed):
    till = lines("u ham 500 4.00, u cheese 200 2.80", "user item quantity amount")
    shop = optrec.score(Receipts(till, {"item": ["ham", "cheese"], "cost": [0.006, 0.011], **listed}), repeats=True)
    assert shop.items[["price", "cost", "profit"]].to_numpy().tolist() == [[2.8, 2.2, 0.6], [4, 3, 1]]
    assert shop.users["budget"].tolist() == [6.8]


@pytest.mark.parametrize(
    ("columns", "budget"),
    [
        ({"basket": 1, "time": ["2026-01-05", "2026-03-05"]}, 10),
        ({"basket": 1, "time": [1, 2]}, 20),
        ({"time": ["2026-01-05T15:50-08:00", "2026-01-05T16:10-08:00"]}, 20),
        ({"time": pd.to_datetime(["2026-01-05 15:50", "2026-01-05 16:10"]).tz_localize("America/Los_Angeles")}, 20),
    ],
)
def test_a_basket_lies_within_one_of_the_shops_own_days(columns, budget):
    till = pd.DataFrame({"user": "u", "item": ["a", "b"], "amount": 10, **columns})
    assert estimate(Receipts(till), None).budget.tolist() == [budget]


def test_a_folder_with_a_file_in_two_forms_is_refused(tmp_path):
    for name in ("day.csv", "day.csv.gz"):
        lines("u a 1 1").to_csv(tmp_path / name, index=False)
    with pytest.raises(optrec.InputError, match="may hold the same lines"):
        Receipts.read(tmp_path)


@pytest.mark.parametrize("money", ["price", "amount"])
def test_a_view_has_no_units_and_still_shows_a_price(money):
    till = lines("u a view 0 3, u b buy 1 5", f"user item event quantity {money}")
    assert estimate(Receipts(till), 0).price.tolist() == [3, 5]
    with pytest.raises(optrec.InputError, match="every line has no units"):
        Receipts(lines("u a 0 1"))


def test_the_earlier_part_knows_no_later_product():
    earlier = Receipts(lines("u a 9 Ale, u b 1 Bun, u c 2 Cake", "user item time title")).split(5)[0]
    assert (earlier.purchases["item"].tolist(), earlier.items.seen["name"].to_pylist()) == (["b", "c"], ["Bun", "Cake"])


@pytest.mark.parametrize("clock", [pd.Timedelta("23:30:00"), "11:30\u202fPM", "23:30:00 PST"], ids=repr)
def test_other_forms_of_a_time_of_day(clock):
    till = pd.DataFrame({"user": "u", "item": ["a", "b"], "date": "2026-02-01", "time": [clock, None]})
    assert Receipts(till).period == ("2026-02-01", "2026-02-01 23:30:00")


@pytest.mark.parametrize(
    ("times", "order", "period"),
    [
        ([40126, 63026], "month-first", ("2026-04-01", "2026-06-30")),
        (["040126", "063026"], None, ("2026-04-01", "2026-06-30")),
        ([46054, 46066], "month-first", ("2026-02-01", "2026-02-13")),
        (["01.01.24", "01.02.26"], None, ("2024-01-01", "2026-02-01")),
    ],
)
def test_dates_that_look_like_others(times, order, period):
    assert Receipts(pd.DataFrame({"user": "u", "item": "a", "time": times}), dates=order).period == period


def test_the_nulls_of_a_database_are_blanks():
    found = Receipts(lines("u a 2 NULL, u NULL 1 5, u b 1 3", "user item quantity price")).purchases
    assert (found["item"].tolist(), found["amount"].isna().tolist()) == (["a", "b"], [True, False])


def test_a_refund_of_no_units():
    assert Receipts(lines("u a buy 3 30, u a refund 0 -30", "user item event quantity amount")).purchases.empty


def test_a_few_renamed_products_keep_their_names():
    till = pd.DataFrame({"user": "u", "item": [*range(5)] * 3, "time": range(15), "name": [*"abcde" * 2, *"Abcde"]})
    assert Receipts(till).items.seen["name"].to_pylist() == list("Abcde")

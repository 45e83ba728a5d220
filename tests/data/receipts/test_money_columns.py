"""In files of no known layout, money is read rightly or the user is asked. Each option that is offered settles it."""

# Each row of a table stays on one line.
# ruff: noqa: E501

import re
import shlex

import pytest

import optrec
from tests.support.shop_files import read


def table(text):
    return "\n".join(",".join(cell.strip("_") for cell in row.split()) for row in text.split(";"))


def refusal_of(*arguments, **keywords):
    try:
        read(*arguments, **keywords)
    except optrec.InputError as error:
        return str(error)
    return ""


def options(words):
    """The keywords for options as a message gives them."""
    found = {"columns": {}}
    arguments = shlex.split(words)
    for option, value in zip(arguments[::2], arguments[1::2], strict=True):
        if option == "--column":
            found["columns"].update([value.split("=")])
        else:
            found[option[2:].replace("-", "_")] = value
    return found


@pytest.mark.parametrize(
    ("text", "budget"),
    [
        ("user item quantity price discount; a x 10 10 0.25", 75),
        ("user item quantity price discount; a x 2 10 25%", 15),
        ("user item quantity price discount_pct; a x 2 10 25", 15),
        ("user item quantity price discount_amount; a x 2 10 -3", 17),
        ("user item quantity price discount; a x 2 10 $3", 17),
        ("user item quantity price unit_discount_amount; a x 2 10 3", 14),
        ("user item quantity price discount total; a x 2 10 5 15", 15),
        ("user item quantity price discount total; a x 2 10 5 19", 19),
        ("user item quantity price discount total; a x 2 10 5 10", 10),
        ("user item quantity price discount tax total; a x 2 10 5 1.5 16.5", 15),
        ("user item quantity price discount_pct discount_amount; a x 2 10 25 5", 15),
        ("user item quantity price line_total discount_amount; a x 2 10 20 5", 15),
        ("user item quantity price line_total discount; a x 2 10 15 5", 15),
        ("user item quantity sales discount; a x 2 15 0.25", 15),
        ("user item quantity gross_sales net_sales discounts; a x 2 20 15 5", 15),
        ("user item quantity price discount discount_code; a x 2 10 0 SAVE5", 20),
        ("user item quantity price tax_5% total; a x 2 10 1 21", 20),
        ("user item quantity price list_price shipping_cost; a x 2 10 12 4", 20),
        ("user basket item price order_total; a 1 x 10 19; a 1 y 5 19", 15),
        ("user basket item price total; a 1 x 10 19; a 1 y 5 19", 15),
        ("user basket item price order_discount_amount; a 1 x 10 3; a 1 y 5 3", 12),
        ("user item price amount; a x 10 20", 20),
        ("user item sale_price; a x 10", 10),
        ("user item quantity price list_price discount; a x 2 7.5 10 0.25", 15),
        ("user item price discount_applied; a x 10 1; a y 5 0", 15),
        ("user basket item price status; a 1 x 10 void; a 1 y 5 _; a 2 z 5 _", 5),
        ("user basket item price status; a 1 x 10 void; a 1 y 9 _; a 2 z 5 paid", 5),
        ("user item price customer_type payment_type; a x 10 Returning card; a y 5 New cash", 15),
        ("user item price status; a x 10 Shipped; a y 5 Cancelled; a z 1 partially_refunded", 11),
        ("user item price status; a x 10 A; a y 5 A", 15),
        ("user item price order_status payment_status; a x 10 open paid; a y 5 open failed", 10),
        ("user item price marital_status returning_customer; a x 10 Single 1; a y 5 Married 1", 15),
        ("user item price is_cancelled; a x 10 FALSE; a y 5 TRUE", 10),
        ("user item price returned; a x 10 No; a y 5 Yes", 10),
        ("user item price cancelled_at returned_at; a x 10 NULL 9999-12-31; a y 5 2026-03-01 _; a z 1 _ 3/1/2026", 10),
        ("user item quantity price status; a x 2 10 paid; a x -1 10 returned", 10),
        ("user basket item quantity price status; a 1 x 1 10 paid; a 2 x 1 10 refunded; a 2 x -1 10 paid", 10),
        ("user item price currency; a x 10 usd; a y 5 USD; a z 1 _", 16),
        ("user item price_usd currency; a x 10 USD; a y 5 JPY", 15),
        ("user basket date item price status; a 1 2026-03-01 x 10 paid; _ 1 _ y 5 _; a 2 2026-03-01 y 5 void; _ _ _ x 9 _", 15),
        ("user basket date item price; a 1 2026-03-01 x 10; _ 1 2026-03-02 y 5", 10),
    ],
)  # fmt: skip
def test_money_that_needs_no_option(tmp_path, text, budget):
    assert read(tmp_path, table(text)).budgets == {"a": budget}


@pytest.mark.parametrize(
    ("text", "doubted", "answer", "budget"),
    [
        ("user item amount sales_price; a x 2 60; a y 1 190", "amount", "--column quantity=amount --column amount=sales_price", 250),
        ("user item amount price; a x 2 2.50; a y 1 4.00", "amount", "--column quantity=amount", 9),
        ("user item amount; a x 2; a y 1; a z 3", "amount", "--column amount=amount", 6),
        ("user item quantity total; a x 2 20", "total", "--column amount=total", 20),
        ("user item quantity Preis; a x 2 20", "preis", "--column price=preis", 40),
        ("user item quantity charged; a x 2 $20", "charged", "--column amount=charged", 20),
        ("user item quantity item_cost; a x 2 20", "item_cost", "--column price=item_cost", 40),
        ("user item quantity price; a x 3 30; a x 1 10", "price", "--column amount=price", 40),
        ("user item quantity amount; a x 3 10; a x 1 10", "amount", "--column price=amount", 40),
        ("user item quantity price total; a x 3 30 30", "total", "--column amount=total", 30),
        ("user item quantity price price_paid; a x 3 10 8", "price_paid", "--column price=price_paid", 24),
        ("user item sales net_amount; a x 10 8", "net_amount", "--column amount=net_amount", 8),
        ("user item quantity price discount; a x 2 10 5", "discount", "--column discount=discount", 15),
        ("user item quantity price discount; a x 2 10 5", "discount", "--column discount_rate=discount", 19),
        ("user item quantity price discount; a x 1 2 0.5", "discount", "--column discount=", 2),
        ("user basket item price discount_amount; a 1 x 10 3; a 1 y 5 3", "discount_amount", "--column order_discount=discount_amount", 12),
        ("user basket item revenue; a 1 x 9; a 1 y 9; a 2 x 7; a 2 z 7; a 3 y 5; a 3 z 5", "revenue", "--column order_total=revenue", 7),
        ("user item quantity price qty_returned; a x 3 10 2", "qty_returned", "--column returned=qty_returned", 10),
        ("user item price refund_amount; a x 10 4", "refund_amount", "--column refunded=refund_amount", 6),
        ("user item price status; a x 10 4; a y 5 3", "status", "--skip-status 3", 10),
        ("user item price status; a x 10 Gold; a y 5 Silver", "status", "--column status=", 15),
        ("user item price status; a x 10 boxed; a y 5 cancelled", "status", "--skip-status cancelled", 10),
        ("user item price stage; a x 10 paid; a y 5 cancelled", "stage", "--column status=stage", 10),
        ("user item price type; a x 10 Sale; a y 5 Sale; a y 5 Return", "type", "--column event=type", 10),
        ("user item price currency; a x 10 USD; a x 1500 JPY", "currency", "--currency USD", 20),
        ("user item price paid_in; a x 10 USD; a x 11 EUR", "paid_in", "--column currency=", 21),
        ("user item price checkout; a x 10 2026-03-01; a x 20 2026-03-02", "checkout", "--column time=checkout", 15),
    ],
)  # fmt: skip
def test_doubtful_money_is_named_with_the_option_that_settles_it(tmp_path, text, doubted, answer, budget):
    with pytest.raises(optrec.InputError, match=doubted) as refusal:
        read(tmp_path, table(text))
    offered = re.findall(r"^  (--.*?)  if ", str(refusal.value), re.MULTILINE)
    assert set(re.findall(r"--\S+ \S+", answer)) <= set(offered)
    assert read(tmp_path, table(text), **options(answer)).budgets == {"a": budget}
    question = str(refusal.value).splitlines()[0]
    for option in offered if answer.count("--") == 1 else ():
        assert question not in refusal_of(tmp_path, table(text), **options(option))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("user item quantity price cogs; a x 2 10 12", "--column line_cost=cogs"),
        ("user item quantity price cost; a x 2 10 12; a x 1 10 6", "--column line_cost=cost"),
        ("user item quantity price buy_price; a x 2 10 6", "--column cost=buy_price"),
        ("user item quantity price gross_profit; a x 2 10 8", "--column profit=gross_profit"),
    ],
)
def test_a_doubtful_cost_on_the_receipts(tmp_path, text, answer):
    with pytest.raises(optrec.InputError, match=answer):
        read(tmp_path, table(text))
    assert read(tmp_path, table(text), **options(answer)).profits == {"x": 4}


SALES = table("user item quantity; a x 2; a y 1")


@pytest.mark.parametrize(
    "headers",
    ["ProductPrice ProductCost", "retail_price cost", "ListPrice StandardCost", "Selling_Price Cost_Price"],
)
def test_usual_headers_of_a_lists_money(tmp_path, headers):
    found = read(tmp_path, SALES, items=table(f"item {headers}; x 2.85 0.94; y 0.74 0.26"))
    assert (found.profits, found.budgets) == ({"x": 1.91, "y": 0.48}, {"a": 6.44})


@pytest.mark.parametrize(
    ("items", "answer"),
    [
        ("item MSRP cost; x 10 6", "--column items.price=msrp"),
        ("item shelf cost; x £10 6", "--column items.price=shelf"),
        ("item price sale_price cost; x 12 10 6", "--column items.sale_price=sale_price"),
        ("item regular_price special_price cost; x 10 _ 6; z 9 8 _", "--column items.sale_price=special_price"),
        ("item price wholesale; x 10 6", "--column items.cost=wholesale"),
        ("item price margin; x 10 40%", "--column items.margin_rate=margin"),
        ("item price cost status; x 10 6 1; y 9 1 2", "--skip-status 2"),
        ("item price cost lifecycle; x 10 6 mature; y 9 1 retired", "--column items.status=lifecycle"),
        ("item price cost currency; x 10 6 USD; x 9 5 EUR", "--currency USD"),
    ],
)
def test_a_doubtful_column_in_the_list(tmp_path, items, answer):
    with pytest.raises(optrec.InputError, match=answer):
        read(tmp_path, SALES, items=table(items))
    assert read(tmp_path, SALES, items=table(items), **options(answer)).profits == {"x": 4}


@pytest.mark.parametrize(
    "column",
    ["discontinued 0 1", "is_active true false", "status Active Draft", "deleted_at _ 2026-01-05", "in_stock Y N"],
)
def test_a_product_that_is_not_for_sale_is_not_offered_but_counts_in_budgets(tmp_path, column):
    header, kept, withdrawn = column.split()
    found = read(tmp_path, SALES, items=table(f"item price {header}; x 10 {withdrawn}; y 5 {kept}; z 1 {kept}"))
    shop = optrec.score(found.receipts, repeats=True)
    assert (shop.items["item"].tolist(), found.budgets) == (["y", "z"], {"a": 25})
    assert "x" not in shop.scores["item"].tolist()


def test_the_list_shows_that_a_price_is_a_total_or_an_amount_a_count(tmp_path):
    items = table("item price; x 10; y 4")
    with pytest.raises(optrec.InputError, match="price grows with the quantity"):
        read(tmp_path, table("user item quantity price; a x 3 30"), items=items)
    with pytest.raises(optrec.InputError, match="amount may be the quantity"):
        read(tmp_path, table("user item amount; a x 3; a y 2"), items=items)
    assert read(tmp_path, table("user item amount; a x 20; a y 4"), items=items).budgets == {"a": 24}


def test_a_discount_applies_to_listed_prices(tmp_path):
    sales = table("user item quantity discount_pct; a x 2 25")
    assert read(tmp_path, sales, items=table("item price; x 10")).budgets == {"a": 15}


@pytest.mark.parametrize(
    ("files", "items"),
    [
        (["user item price; a x $10", "user item price; b x €9"], None),
        (["user item price currency; a x 10 USD", "user item price currency; b x 9 EUR"], None),
        (["user item price currency; a x 1500 JPY"], "item price_usd; x 10"),
    ],
)
def test_currencies_that_differ_between_files_are_refused(tmp_path, files, items):
    with pytest.raises(optrec.InputError, match="there is money in"):
        read(tmp_path, *map(table, files), items=items and table(items))


def test_the_currency_of_receipts_without_money_does_not_matter(tmp_path):
    sales = table("user item currency_code; a x CAD; a x EUR")
    assert read(tmp_path, sales, items=table("item unit_price_usd; x $10")).budgets == {"a": 20}


def test_small_prices_keep_their_digits(tmp_path):
    sales = table("user article_id price; a x 0.0033728813559322; b y 0.0152372881355932; c z 0.0508305084745762")
    found = read(tmp_path, sales, margin=0.3)
    assert found.prices == {"x": 0.00337, "y": 0.0152, "z": 0.0508}
    assert (found.profits["x"], found.budgets["a"]) == (0.00101, 0.00337)
    mixed = read(tmp_path, table("user item price; a x 0.004; a y 3.333; a z 0.333; a w 9; a v 9"))
    assert mixed.prices == {"x": 0.004, "y": 3.33, "z": 0.33, "w": 9, "v": 9}


def test_the_mapping_is_printed_with_a_line_worked_through(tmp_path, cli):
    sales = tmp_path / "sales.csv"
    sales.write_text(table("customer_id sku qty unit_price discount; a x 10 10 0.25; b y 1 20 0"))
    code, printed, *_ = cli("score", str(sales), "--out", str(tmp_path / "out"))
    printed = " ".join(printed.split())
    assert code == 0
    assert "quantity=qty, price=unit_price, discount_rate=discount" in printed
    assert "has qty 10, unit_price 10 and discount 0.25. User a bought 10 of item x, and paid 75.00, or 7.50" in printed


def test_a_list_may_have_nulls_but_needs_rows(tmp_path):
    sales = table("user item price currency; a x 10 USD; b x 10 usd.")
    assert read(tmp_path, sales, users=table("user budget; a n/a; b 30")).budgets == {"a": 10, "b": 30}
    with pytest.raises(optrec.InputError, match=r"items\.csv has no rows"):
        read(tmp_path, sales, items="item,price\n")


@pytest.mark.parametrize("header", ["status", "basket", "time"])
def test_lists_in_a_column_are_refused(header):
    with pytest.raises(optrec.InputError, match=f"{header} holds lists"):
        optrec.Receipts({"user": ["a"], "item": ["x"], header: [[1, 2]]})

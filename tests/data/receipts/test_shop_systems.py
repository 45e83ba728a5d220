"""The exports of Shopify, WooCommerce, Square and Amazon need no options. The headers are real and the rows are ours."""

# Each row of a table stays on one line.
# ruff: noqa: E501

import csv
import io

import pandas as pd
import pytest

import optrec
from optrec.data.receipts import vendors
from tests.support.shop_files import estimates, read

SHOPIFY = (
    "Name,Email,Financial Status,Paid at,Fulfillment Status,Currency,Subtotal,Shipping,Taxes,Total,Discount Code,"
    "Discount Amount,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem compare at price,Lineitem sku,"
    "Billing Phone,Cancelled at,Refunded Amount,Vendor,Id,Lineitem discount,Phone,Receipt Number"
)
SHOPIFY_PRODUCTS = """
    Handle,Title,Vendor,Type,Published,Option1 Value,Option2 Value,Variant SKU,Variant Inventory Qty,Variant Price,\
Variant Compare At Price,Image Src,Cost per item,Status
    mug,Mug,Acme,Kitchen,TRUE,Default Title,,MUG,3,10.00,12.00,mug1.jpg,4.00,active
    mug,,,,,,,,,,,mug2.jpg,,
    mug-copy,Copy of Mug,Acme,Kitchen,FALSE,Default Title,,MUG,3,11.00,,,4.00,draft
    tea,Tea,Leaf,Drinks,TRUE,Small,Green,'007,9,5.00,,tea.jpg,2.00,active
    tea,,,,,Large,Green,,9,9.00,,,3.00,
    pot,Pot,Acme,Kitchen,TRUE,Small,,POT,0,30.00,,,12.00,archived
    pot,,,,,Large,,POT-L,0,40.00,,,15.00,
    """


def shopify(*orders):
    """Each order is its own fields and its lines. Only its first row has those fields."""
    text = io.StringIO()
    writer = csv.DictWriter(text, SHOPIFY.split(","), lineterminator="\n")
    writer.writeheader()
    for number, (order, *lines) in enumerate(orders):
        every_row = {"Name": f"#{1001 + number}", "Created at": f"2026-03-01 {9 + number:02}:00:00 -0500"}
        first_row = {"Email": "a@example.com", "Financial Status": "paid", "Currency": "USD", **order}
        for quantity, name, price, sku, *discount in lines:
            line = {"quantity": quantity, "name": name, "price": price, "sku": sku, "discount": sum(discount)}
            writer.writerow(every_row | first_row | {f"Lineitem {key}": cell for key, cell in line.items()})
            first_row = {}
    return text.getvalue()


MUGS = (2, "Mug", "10.00", "MUG")
TEA = (1, "Tea", "5.00", "TEA")


def test_each_shopify_order_is_a_basket_and_cancelled_ones_do_not_count(tmp_path):
    found = read(
        tmp_path,
        shopify(
            ({}, MUGS, TEA),
            ({"Email": "A@Example.com", "Financial Status": "pending"}, TEA),
            ({"Email": "b@example.com", "Cancelled at": "2026-03-02 09:10:00 -0500"}, (10, "Pot", "30", "POT"), TEA),
            ({"Email": "b@example.com", "Financial Status": "refunded"}, TEA, MUGS),
            ({"Email": "b@example.com"}, MUGS, (1, "Tip", "3.00", "")),
            ({"Email": "", "Phone": "+15550100"}, TEA, (1, "Jam - Large", "4.00", "")),
        ),
    )
    assert found.budgets == {"a@example.com": 15, "b@example.com": 20, "+15550100": 9}
    assert found.prices == {"MUG": 10, "TEA": 5, "Jam - Large": 4}
    assert "4 lines cancelled, refunded or unpaid, skipped." in found.receipts.notes


@pytest.mark.parametrize(
    ("order", "mugs_discount", "paid"),
    [
        ({"Discount Amount": 5, "Subtotal": 20}, 0, [16, 4]),
        ({"Discount Amount": 5}, 0, [16, 4]),
        ({"Discount Amount": 5, "Subtotal": 20}, 5, [15, 5]),
        ({"Discount Amount": 7, "Subtotal": 18}, 5, [13.5, 4.5]),
        ({"Discount Amount": 6, "Subtotal": 25, "Shipping": 6}, 0, [20, 5]),
        ({"Discount Amount": 11, "Subtotal": 20, "Shipping": 6}, 0, [16, 4]),
        ({"Shipping": 6, "Taxes": 2.5, "Total": 33.5, "Refunded Amount": 5.5}, 0, [16, 4]),
    ],
)
def test_shopify_discounts_and_refunds_are_taken_off_once(tmp_path, order, mugs_discount, paid):
    found = read(tmp_path, shopify((order, (*MUGS, mugs_discount), TEA)))
    assert found.receipts.purchases["amount"].tolist() == pytest.approx(paid)


def test_a_shopify_export_may_be_sorted_or_given_as_a_frame():
    text = shopify(({}, MUGS, TEA), ({"Email": "b@example.com", "Financial Status": "voided"}, TEA, MUGS))
    frame = pd.read_csv(io.StringIO(text)).sort_values("Lineitem sku")
    assert estimates(optrec.Receipts(frame)).budgets == {"a@example.com": 25}


def test_shopify_products_and_customers(tmp_path):
    customers = """
        Customer ID,First Name,Email,Accepts Email Marketing,Phone,Total Spent,Total Orders
        '71,Ann,A@example.com,yes,,34.00,1
        '72,Bo,,no,'+15550100,0.00,0
        '73,Cy,,no,,0.00,0
        """
    orders = shopify(({}, (1, "Tea - Large / Green", "9.00", ""), (1, "Tea - Small / Green", "5.00", "007")))
    found = read(tmp_path, orders, items=SHOPIFY_PRODUCTS, users=customers)
    assert found.prices == {"MUG": 10, "007": 5, "Tea - Large / Green": 9}
    assert found.profits == {"MUG": 6, "007": 3, "Tea - Large / Green": 6}
    assert found.budgets == {"a@example.com": 14, "+15550100": 14}
    items = optrec.score(found.receipts, repeats=True).items.set_index("item")
    assert items["category"].to_dict() == {"007": "Drinks", "MUG": "Kitchen", "Tea - Large / Green": "Drinks"}


def test_the_newer_headers_of_shopify_products(tmp_path):
    products = """
        Title,URL handle,Status,SKU,Option1 value,Price,Compare-at price,Cost per item,Unit price total measure
        Mug,mug,active,MUG,Default Title,10.00,12.00,4.00,1
        ,mug,,,,,,,
        """
    assert read(tmp_path, shopify(({}, MUGS)), items=products).profits == {"MUG": 6}


def test_two_shopify_variants_that_share_a_sku_at_different_prices_are_refused(tmp_path):
    with pytest.raises(optrec.InputError, match=r"item 'MUG'.*also in row 2"):
        read(tmp_path, shopify(({}, MUGS)), items=SHOPIFY_PRODUCTS.replace("'007", "MUG"))


def test_the_later_of_two_shopify_exports_has_the_last_word(tmp_path):
    earlier = shopify(({}, MUGS, TEA), ({}, TEA))
    later = shopify(({"Cancelled at": "2026-03-02 09:10:00 -0500"}, MUGS, TEA), ({}, TEA), ({}, MUGS))
    for files in ((earlier, later), (later, earlier)):
        assert read(tmp_path, *files).receipts.purchases["amount"].tolist() == [20, 5]


SQUARE = """
    Date,Time,Time Zone,Category,Item,Qty,Price Point Name,SKU,Gross Sales,Discounts,Net Sales,Tax,Transaction ID,\
Event Type,Customer ID,Customer Name,Count
    2026-03-01,09:00:00,Eastern Time (US & Canada),Drinks,Latte,2.0,Large,,$10.00,-$2.00,$8.00,$0.50,t1,Payment,C1,Ann,2
    2026-03-01,09:00:00,Eastern Time (US & Canada),Food,Bun,1.0,Regular,B1,$3.00,$0.00,$3.00,$0.20,t1,Payment,C1,Ann,1
    2026-03-02,09:00:00,Eastern Time (US & Canada),Food,Cake,1.0,Regular,,$5.00,$0.00,$5.00,$0.30,t2,Payment,C2,Bo,1
    2026-03-02,10:00:00,Eastern Time (US & Canada),Food,Bun,1.0,Regular,B1,$3.00,$0.00,$3.00,$0.20,t3,Payment,C2,Bo,1
    2026-03-02,11:00:00,Eastern Time (US & Canada),None,Custom Amount,1.0,,,$9.00,$0.00,$9.00,$0.00,t4,Payment,,,1
    2026-03-03,09:00:00,Eastern Time (US & Canada),Food,Cake,-1.0,Regular,,-$5.00,$0.00,-$5.00,-$0.30,t2,Refund,C2,Bo,-1
    """


def test_square_item_details(tmp_path):
    found = read(tmp_path, SQUARE)
    assert found.prices == {"Latte - Large": 4, "B1": 3, "Cake": 5}
    assert found.budgets == {"C1": 11, "C2": 3}


def test_square_library_and_customers(tmp_path):
    library = """
        Reference Handle,Token,Item Name,Variation Name,SKU,Categories,Price,Archived,Default Unit Cost,Current Quantity A
        #latte,T1,Latte,Large,,Drinks,5.00,N,1.00,
        #bun,T2,Bun,Regular,B1,Food,variable,N,1.25,4
        #cake,T3,Cake,Regular,,Food,5.00,Y,2.00,0
        """
    customers = "Reference ID,First Name,Square Customer ID,Lifetime Spend\n,Ann,C1,$11.70\n,Bo,C2,$3.20\n"
    found = read(tmp_path, SQUARE, items=library, users=customers)
    assert found.profits == {"Latte - Large": 4, "B1": 1.75}
    assert found.budgets == {"C1": 11, "C2": 3}


@pytest.mark.parametrize(
    "headers",
    [
        "order-id,order-item-id,purchase-date,buyer-email,sku,quantity-purchased,currency,item-price,item-promotion-discount",
        "amazon-order-id,shipment-id,purchase-date,buyer-email,sku,quantity-shipped,currency,item-price,item-promotion-discount",
        "Amazon Order Id,Shipment ID,Purchase Date,Buyer Email,Merchant SKU,Shipped Quantity,Currency,Item Price,Item Promo Discount",
    ],
)  # fmt: skip
def test_amazons_item_price_is_for_the_whole_line(tmp_path, headers):
    rows = [
        f"{headers},shipping-price,ship-promotion-discount",
        "111-1,901,2026-03-01T10:00:00-08:00,a@example.com,MUG,3,USD,30.00,0.00,4.00,-4.00",
        "111-2,902,2026-03-02T10:00:00-08:00,b@example.com,TEA,4,USD,24.00,-4.00,4.00,0.00",
    ]
    text = "\n".join(rows).replace(",", "\t")
    found = read(tmp_path, text, suffix=".txt")
    assert (found.prices, found.budgets) == ({"MUG": 10, "TEA": 5}, {"a@example.com": 30, "b@example.com": 20})
    listings = "item-name listing-id seller-sku price quantity product-id status\n"
    listings += "Mug 1 MUG 11 5 B01 Active\nTea 2 TEA 6 0 B02 Inactive"
    assert read(tmp_path, text, items=listings.replace(" ", "\t"), suffix=".txt").prices == {"MUG": 11}


def test_a_promotion_on_a_further_row_of_an_amazon_order_is_taken_off(tmp_path):
    text = """
        order-id,order-item-id,purchase-date,buyer-email,sku,quantity-purchased,item-price,item-promotion-discount
        111-1,901,2026-03-01T10:00:00-08:00,a@example.com,MUG,3,30.00,-2.00
        111-1,901,,,,,,-1.00
        """
    assert read(tmp_path, text).budgets == {"a@example.com": 27}


WOO_ORDERS = [
    "7,2026-03-01 09:00:00,completed,0,a@example.com,USD,33.00,2.00",
    "8,2026-03-02 09:00:00,wc-processing,0,b@example.com,USD,15.00,0",
    "9,2026-03-03 09:00:00,pending,4,b@example.com,USD,95.00,0",
]
WOO_HEADERS = "order_id,order_date,status,customer_id,billing_email,order_currency,order_total,discount_total"
WOO = {
    "a row for each item": f"""
        {WOO_HEADERS},item_id,item_name,item_sku,item_quantity,item_subtotal,item_total,item_refunded,item_refunded_qty
        {WOO_ORDERS[0]},1,Mug,MUG,2,22.00,20.00,,
        {WOO_ORDERS[0]},2,Tea,,1,5.00,5.00,,
        {WOO_ORDERS[1]},3,Tea,,3,15.00,15.00,10.00,-2
        {WOO_ORDERS[2]},4,Mug,MUG,9,90.00,90.00,,
        """,
    "lines in one cell": f"""
        {WOO_HEADERS},line_items
        {WOO_ORDERS[0]},id:1|name:Mug|sku:MUG|quantity:2|subtotal:22.00|total:20.00|meta:a=b;id:2|name:Tea|sku:|quantity:1|total:5
        {WOO_ORDERS[1]},id:3|name:Tea|sku:|quantity:3|total:15.00|refunded:10.00|refunded_qty:-2
        {WOO_ORDERS[2]},id:4|name:Mug|sku:MUG|quantity:9|total:90.00
        """,
    "a cell for each line": f"""
        {WOO_HEADERS},line_item_1,line_item_2
        {WOO_ORDERS[0]},name:Mug|product_id:3|sku:MUG|quantity:2|total:20.00|sub_total:22.00,name:Tea|sku:|quantity:1|total:5
        {WOO_ORDERS[1]},name:Tea|product_id:4|sku:|quantity:3|total:15.00|sub_total:15.00|refunded:10.00,
        {WOO_ORDERS[2]},name:Mug|product_id:3|sku:MUG|quantity:9|total:90.00|sub_total:90.00,
        """,
    "numbered columns": f"""
        {WOO_HEADERS},{",".join(f"Product Item {n} {x}" for n in (1, 2) for x in ("Name", "SKU", "Quantity", "Total"))}
        {WOO_ORDERS[0]},Mug,MUG,2,20.00,Tea,,1,5.00
        {WOO_ORDERS[1]},Tea,,1,5.00,,,,
        {WOO_ORDERS[2]},Mug,MUG,9,90.00,,,,
        """,
    "advanced order export": """
        Order Number,Order Status,Order Date,Email (Billing),Cart Discount Amount,Order Refund Amount,Order Total Amount,\
SKU,Item #,Item Name,Quantity (- Refund),Item Cost,Discount Amount
        7,Completed,2026-03-01 09:00,a@example.com,2,0,33,MUG,1,Mug,2,10,2
        ,,,,,,,,2,Tea,1,5,
        8,Processing,2026-03-02 09:00,b@example.com,0,10,15,,1,Tea,1,5,
        9,Pending payment,2026-03-03 09:00,b@example.com,0,0,95,MUG,1,Mug,9,10,
        """,
    "advanced order export, with gross quantities": """
        Order Number,Order Status,Order Date,Email (Billing),Order Refund Amount,Order Total Amount,SKU,Item Name,Quantity,Item Cost
        7,Completed,2026-03-01 09:00,a@example.com,0,33,MUG,Mug,2,10
        7,Completed,2026-03-01 09:00,a@example.com,0,33,,Tea,1,5
        8,On hold,2026-03-02 09:00,b@example.com,10,15,,Tea,3,5
        9,Failed,2026-03-03 09:00,b@example.com,0,95,MUG,Mug,9,10
        """,
}


@pytest.mark.parametrize("form", WOO)
def test_woocommerce_orders(tmp_path, form):
    found = read(tmp_path, WOO[form])
    assert found.prices == {"MUG": 10, "Tea": 5}
    assert found.budgets == {"a@example.com": 25, "b@example.com": 5}
    assert found.profits == {}


def test_woocommerce_analytics_has_only_the_totals_of_orders(tmp_path):
    text = """
        Date,Order #,Status,Customer,Customer type,Product(s),Items sold,Coupon(s),Net sales
        2026-03-01 09:00:00,7,completed,Ann Lee,new,"2× Mug, large, 1× Tea, 1× Jam",4,,29
        2026-03-02 09:00:00,8,processing,Bo Ray,new,3× Tea,3,,15
        2026-03-03 09:00:00,9,completed,Bo Ray,returning,"1× Mug, large",1,,10
        """
    found = read(tmp_path, text)
    assert found.prices == {"Mug, large": 10, "Tea": 5}
    assert found.budgets == {"Ann Lee": 29, "Bo Ray": 12.5}
    products = 'Type,SKU,Name,Regular price\nsimple,M,"Mug, large",10\nsimple,T,Tea,5\nsimple,,Jam,4'
    listed = read(tmp_path, text, items=products)
    assert listed.prices == {"M": 10, "T": 5, "Jam": 4}
    assert listed.receipts.purchases["item"].tolist() == ["Jam", "M", "T", "M", "T"]


def test_woocommerce_products(tmp_path):
    products = """
        ID,Type,SKU,Name,Published,Date sale price starts,Date sale price ends,In stock?,Sale price,Regular price,Categories,Parent
        1,simple,MUG,Mug,1,,,1,8,10,Kitchen,
        2,simple,,Tea,1,2001-01-01 0:00:00,2001-02-01 23:59:59,backorder,3,5,Drinks,
        3,variable,POT,Pot,1,,,1,,,Kitchen,
        4,variation,POT-S,Pot - Small,1,2199-01-01,,1,20,30,,POT
        5,variation,POT-L,Pot - Large,1,,,0,,40,,POT
        6,simple,JAM,Jam,'-1,,,1,,4,Food,
        """
    found = read(tmp_path, WOO["a row for each item"], items=products)
    assert found.prices == {"MUG": 8, "Tea": 5, "POT-S": 30}
    assert optrec.score(found.receipts, repeats=True).items["category"].tolist() == ["Kitchen", "Kitchen", "Drinks"]


def test_a_column_option_overrules_a_layout(tmp_path):
    orders = shopify(({"Billing Phone": "c1", "Financial Status": "voided"}, MUGS, TEA))
    assert read(tmp_path, orders, columns={"user": "Billing Phone", "status": ""}).budgets == {"c1": 25}


def test_like_headers_do_not_make_a_file_amazons(tmp_path):
    text = "order_id,order_item_id,purchase_date,customer_id,sku,quantity,item_price\n1,1,2026-03-01,a,MUG,3,10"
    assert read(tmp_path, text).budgets == {"a": 30}


def test_each_layout_is_the_one_that_its_own_headers_match():
    assert len(vendors.layouts()) > 10
    for layout in vendors.layouts():
        frame = pd.DataFrame({entry.split("|")[0]: ["x"] for entry in layout.match})
        assert vendors.layout_of(optrec.data.table.Table.from_frame(layout.role, frame), layout.role) is layout


def test_the_exports_of_two_systems_are_read_together(tmp_path):
    assert read(tmp_path, shopify(({}, MUGS)), SQUARE).budgets == {"a@example.com": 20, "C1": 11, "C2": 3}

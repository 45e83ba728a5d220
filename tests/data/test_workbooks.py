"""Formulas and merged cells."""

import zipfile

import openpyxl
import pytest
import xlsxwriter

import optrec
from optrec import InputError, Model
from optrec.data.reading import read_table
from tests.support.small_shop import picked, saved

HEADER = ["item", "price", "profit", "note"]


def by_openpyxl(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def by_xlsxwriter(path, rows, values=None):
    """`values` has the saved value of each formula that has one."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(number, column, cell, *([None, values[cell]] if cell in (values or {}) else []))
    return path


def as_a_spreadsheet_saves(path, old=b"", new=b""):
    """Takes away the request to recalculate on loading, as a program does that has calculated."""
    with zipfile.ZipFile(path) as book:
        files = {name: book.read(name) for name in book.namelist()}
    with zipfile.ZipFile(path, "w") as book:
        for name, content in files.items():
            book.writestr(name, content.replace(b' fullCalcOnLoad="1"', b"").replace(old, new))


@pytest.fixture(params=[by_openpyxl, by_xlsxwriter])
def write(request):
    return request.param


@pytest.fixture
def items(tmp_path):
    return saved(tmp_path, items=None) / "items.xlsx"


def test_a_formula_that_was_never_calculated_is_named(write, items):
    write(items, [["Range"], [], HEADER, ["tea", 3, 1], ["wine", "=C5*5", 5]])
    with pytest.raises(InputError, match=r"row 5 \(item 'wine'\): price is the formula '=C5\*5'"):
        picked(items.parent)


def test_no_default_stands_in_for_a_formula(write, tmp_path):
    write(saved(tmp_path, users=None) / "users.xlsx", [["user", "budget"], ["ann", "=20/4"]])
    with pytest.raises(InputError, match="budget is the formula '=20/4'"):
        optrec.solve(tmp_path, Model.define("default", extends="win-win", parameters={"budget": 50}))


def test_a_formula_is_no_id_and_no_label(write, items):
    with pytest.raises(InputError, match="item is the formula"):
        optrec.read(write(items, [HEADER, ["tea", 3, 1], ['=LOWER("WINE")', 9, 5]]))
    write(items, [HEADER, ["tea", 3, 1, "soft"], ["wine", 9, 5, '=LOWER("ALCOHOL")']])
    with pytest.raises(InputError, match="note is the formula"):
        optrec.solve(items.parent, Model.define("soft", extends="win-win", where="note != 'alcohol'"))


def test_formulas_that_the_model_does_not_need_do_no_harm(write, items):
    write(items, [HEADER, ["tea", 3, 1, "=B2*2"], ["wine", 9, 5, "=B3*2"], ["Total", "=SUM(B2:B3)", "=SUM(C2:C3)"]])
    assert picked(items.parent) == ["wine"]


def test_scoring_copies_no_formula_into_an_instance(write, tmp_path):
    write(tmp_path / "sales.xlsx", [["user", "item", "category"], ["ann", "tea", '=LOWER("DRINK")']])
    with pytest.raises(InputError, match="category is the formula"):
        optrec.Receipts.read(tmp_path / "sales.xlsx")


def test_calculated_values_are_read(items):
    rows = [HEADER, ["tea", 3, 1], ["wine", "=C3*5", 5]]
    by_xlsxwriter(items, rows, {"=C3*5": 25})
    assert picked(items.parent) == ["tea"]
    as_a_spreadsheet_saves(by_xlsxwriter(items, rows))
    assert read_table(items).numbers("price").tolist() == [3, 0]
    as_a_spreadsheet_saves(items, b'<c r="B3"><f>C3*5</f><v>0</v>', b'<c r="B3" t="str"><f>""</f><v></v>')
    assert read_table(items).columns["price"].to_pylist() == [3, None]


def test_merged_cells_share_their_value(items):
    rows = [["The whole range"], ["item", "Money", None, "note"], [None, "price", "profit"]]
    rows += [["jam", 4, None, "food"], ["tea", 9, 1, "drink"], ["wine", None, 5]]
    table = read_table(by_openpyxl(items, rows, ["A1:D1", "A2:A3", "B2:C2", "D2:D3", "B4:C4", "B5:B6", "D5:D6"]))
    assert table.to_frame().to_dict("list") == {
        "item": ["jam", "tea", "wine"],
        "price": [4, 9, 9],
        "profit": [4, 1, 5],
        "note": ["food", "drink", "drink"],
    }


def test_a_merged_user_has_every_ban(tmp_path):
    by_openpyxl(saved(tmp_path) / "exclusions.xlsx", [["user", "item"], ["ann", "tea"], [None, "wine"]], ["A2:A3"])
    assert picked(tmp_path) == ["jam"]


def test_a_merged_order_total_is_not_repeated(tmp_path):
    rows = [["order", "item", "Total"], [1, "tea", 12], [None, "wine"]]
    table = read_table(by_openpyxl(tmp_path / "sales.xlsx", rows, ["A2:A3", "C2:C3"]), role="receipts")
    assert [table.columns[name].to_pylist() for name in ("order", "total")] == [[1, 1], [12, None]]

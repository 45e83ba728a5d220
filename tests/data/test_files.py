"""Tables and model files as people save them."""

import gzip
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

import optrec
from optrec import InputError, Model

CLEAN = "item,price,profit\ncafé,1234.5,3\n17850,0.25,-4\n"
ROWS = [["item", "price", "profit"], ["café", 1234.5, 3], [17850, 0.25, -4]]
READ = [("17850", 0.25, -4), ("café", 1234.5, 3)]


@pytest.fixture
def save(tmp_path):
    def write(content, name="items.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(name, **sheets):
        book = openpyxl.Workbook(write_only=True)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / name)
        return tmp_path / name

    return write


def contents(path, **options):
    table = optrec.read(path, **options).tables["items"]
    return list(zip(table.columns["item"].to_pylist(), table.numbers("price"), table.numbers("profit"), strict=True))


def prices(save, *cells, other="1", separator="\t", **options):
    rows = [("item", "price", "profit"), *((f"i{number}", cell, other) for number, cell in enumerate(cells))]
    return [row[1] for row in contents(save("\n".join(map(separator.join, rows))), **options)]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace(",", separator) for separator in (",", ";", "\t", "|", ", ", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n", "\n  \n")),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        *(title + CLEAN for title in ("Range\n\n", "Range, May,,\n,,\n", "User,Jane Doe\n", '"Two\nlines"\n')),
        gzip.compress(CLEAN.encode("utf-16"), mtime=0),
        CLEAN.replace("item,price,profit", " ITEM ,Price,Profit "),
        CLEAN + "Total,1234.75,-1\n",
        CLEAN.replace("17850", "\ufeffitem,price,profit\n17850"),
        "sep=;\nitem;price;profit\ncafé;1234,5;3\n17850;0,25;-4",
        "Preise, Mai\nitem;price;profit\ncafé;1.234,50 €;3\n17850;0,25 €;4-\n".encode("cp1252"),
        'item, price, profit\n"café", "$1,234.50 ", 3\n17850, "$0.25", (4)\n',
        'item,price,profit,note\ncafé,1234.5,3,"two\nlines"\n17850,0.25,-4\n',
        ",item,price,profit\n0,café,1234.5,3\n1,17850,0.25,-4\n",
    ],
)
def test_a_saved_form_gives_the_clean_table(save, content):
    assert contents(save(content)) == READ


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "3.5"], [1234, 3.5]),
        (["1,234", "3,5"], [1.234, 3.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1.234", "2.500,75"], [1234, 2500.75]),
        (["0,123", "1234,567"], [0.123, 1234.567]),
        (["Rp 15.000", "Rp1.250.000"], [15000, 1250000]),
        (["1 234,5", "2\u00a0000", "3\u202f000"], [1234.5, 2000, 3000]),
        (["CHF 1'234.50", "1\u2019000"], [1234.5, 1000]),
        (["₹12,34,567.5"], [1234567.5]),
        (["-$3", "$-3", "($3.50)", "$(3.50)", "$ -", "−2"], [-3, -3, -3.5, -3.5, 0, -2]),
        (["7%", "12,5 %", "0", "-0,7%"], [0.07, 0.125, 0, -0.007]),
        (["1,5E+03", "TRUE", "false"], [1500, 1, 0]),
        (["\uff11\uff12\uff0e\uff15"], [12.5]),
    ],
)
def test_numbers_as_people_write_them(save, cells, numbers):
    assert prices(save, *cells) == numbers


@pytest.mark.parametrize(
    ("cell", "context", "point", "comma"),
    [
        ("1,234", {}, 1234, 1.234),
        ("1,234", {"separator": ";"}, 1234, 1.234),
        ("1.234", {"separator": ";"}, 1.234, 1234),
        ("1.234", {"other": "2,5"}, 1.234, 1234),
        ("Rp 15.000", {}, 15, 15000),
    ],
)
def test_an_ambiguous_number_is_refused_until_the_mark_is_named(save, cell, context, point, comma):
    with pytest.raises(InputError, match=rf"row 3 \(item 'i1'\): price is '{cell}'.*--decimal"):
        prices(save, "7", cell, **context)
    assert prices(save, "7", cell, **context, decimal=".") == [7, point]
    assert prices(save, "7", cell, **context, decimal=",") == [7, comma]


def test_another_column_is_a_clue_but_an_id_is_not(save):
    assert prices(save, "1,234", other="2.5") == [1234]
    assert prices(save, "1,234", other="2,5") == [1.234]
    assert prices(save, "1.234", other="2.5", separator=";") == [1.234]
    with pytest.raises(InputError, match="--decimal"):
        contents(save("SKU;price;profit\n17850.0;1.234;1\n"), columns={"item": "SKU"})


def test_a_column_that_shows_its_mark_keeps_it_whatever_other_files_need(save):
    assert prices(save, "0.912", "1.000", decimal=",") == [0.912, 1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["3,49", "2.5"], "also has '3,49'"),
        (["3,49", "1.234"], "--decimal"),
        (["$3", "€3"], "one currency"),
        (["5%", "10"], "% on all"),
        *((["1", cell], "not a number") for cell in ("1,23,4", "1 2", "10²", "50¢", "3k", "--3", "(3", "$3%", "1.2.3")),
    ],
)
def test_a_doubtful_number_is_refused(save, cells, message):
    with pytest.raises(InputError, match=f"row 3 .*{message}"):
        prices(save, *cells)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\nitem,price,profit\n\na,x,1\n", "row 5 .*price is 'x'"),
        ("Title\r\ritem,price,profit\r\ra,x,1\r", "row 5 .*price is 'x'"),
        ('item,price,profit\n"a\n\nb",1,1\nc,x,1\n', "row 5 .*price is 'x'"),
        ("item,price,profit\na,1,1\nb,3,49,1\n", "row 3: '1' lies beyond the 3 columns"),
        ("item,price,profit,\na,1,1,\nb,3,49,1\n", "row 3: '1' lies beyond the 3 columns"),
        ('item,price,profit,name\na,1,1,"open\nb,2,2,x\n', "row 2: a quoted cell does not end"),
        ('item,price,profit,name\na,1,1,"open\nb,2,2,"x\n', "row 2: a quoted cell does not end"),
        ("item,price,profit\na,1,1\nb,1", "row 3 .*profit is empty"),
        ("item:price:profit\na:1:1\n", "--separator"),
        ("item,price,profit", "no rows"),
        ("\n\n", "is empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be unpacked"),
        (bytes(range(256)), "--encoding"),
    ],
)
def test_a_fault_is_placed_where_an_editor_shows_it(save, content, message):
    with pytest.raises(InputError, match=message):
        contents(save(content))


def test_options_name_a_separator_and_an_encoding(save):
    path = save("item:price:profit\nщи:1:2\n".encode("cp1251"))
    assert contents(path, separator=":", encoding="cp1251") == [("щи", 1, 2)]
    assert contents(save(CLEAN.replace(",", "\t")), separator="tab", encoding="cp1251") == READ


@pytest.mark.parametrize("option", [{"decimal": ";"}, {"separator": "::"}, {"encoding": "klingon"}])
def test_a_wrong_option_is_refused(save, option):
    with pytest.raises(InputError, match=repr(*option.values())):
        optrec.read(save(CLEAN), **option)


def test_guesses_are_noted(save):
    assert "Windows-1252" in optrec.read(save(CLEAN.encode("cp1252"))).notes[0]
    assert "row 4: skipped this row of totals" in optrec.read(save(CLEAN + "Total,1234.75,\n")).notes[0]
    brand = optrec.read(save(CLEAN + "Total,2,1\n"))
    assert (len(brand.items), "read as data" in brand.notes[0]) == (3, True)


def test_mapped_headers_are_found_below_a_title(save):
    path = save('Our whole range,as of,this May,by name\nSKU,Unit Cost,Unit Price\n1,$6.50 ,"$1,012.00 "\n')
    shop = optrec.read(path, columns={"item": "SKU", "cost": "Unit Cost", "price": "Unit Price"})
    assert optrec.solve(shop, Model.load("selection", capital=7)).objective == 1005.5


def test_accents_match_however_they_are_composed(save):
    save("user,item,score\nu,cafe\u0301,1\n", "scores.csv")
    assert optrec.solve(save(CLEAN).parent, Model.load("basic", budget=2000)).picks["item"].tolist() == ["café"]


def test_a_folder_may_mix_forms(picnic):
    items, users, scores = (pd.read_csv(picnic / f"{role}.csv") for role in ("items", "users", "scores"))
    for file in picnic.glob("*.csv"):
        file.unlink()
    items.to_excel(picnic / "Items.XLSX", index=False, engine="openpyxl")
    users.to_csv(picnic / "users.txt", sep="\t", encoding="utf-16", index=False)
    scores.to_csv(picnic / "scores.tsv.gz", sep="\t", decimal=",", index=False)
    assert optrec.solve(picnic).objective == 8


def test_one_workbook_is_an_instance(workbook):
    path = workbook(
        "shop.xlsx",
        Notes=[["By Jane"]],
        Items=[["Range"], [], *ROWS],
        users=[["user", "budget"], [7, "1.234,50 €"]],
        scores=[["user", "item", "score"], [7.0, "café", 0.5], [7, 17850, 1]],
    )
    result = optrec.solve(path, "basic")
    assert (result.objective, result.picks["user"].tolist()) == (3, [7])
    assert "'Notes' did not match" in result.summary["notes"][0]


def test_the_sheet_with_the_table_is_found_or_asked_for(workbook):
    assert contents(workbook("a.xlsx", Cover=[["Hello"]], Sheet2=ROWS)) == READ
    with pytest.raises(InputError, match="sheets 'May' and 'June'"):
        contents(workbook("b.xlsx", May=ROWS, June=ROWS))


def test_a_number_in_a_sheet_is_never_ambiguous(workbook):
    path = workbook("a.xlsx", items=[ROWS[0], ["a", 1.234, 1.234], ["b", "5", 2]])
    assert contents(path, decimal=",") == [("a", 1.234, 1.234), ("b", 5, 2)]


def test_a_sheet_keeps_padded_codes_errors_and_row_numbers(tmp_path):
    book = openpyxl.Workbook()
    for row in ([], ROWS[0], [7, 1, 1], [], [8, "#DIV/0!", 1]):
        book.active.append(row)
    book.active["A3"].number_format = "000"
    book.save(tmp_path / "items.xlsx")
    assert optrec.read(tmp_path).items["item"].tolist() == ["007", "8"]
    with pytest.raises(InputError, match=r"row 5 .*price is '#DIV/0!'"):
        contents(tmp_path)


def test_a_damaged_workbook_is_refused(save):
    with pytest.raises(InputError, match="Save it again"):
        optrec.read(save(CLEAN, "items.xlsx"))


def test_check_reads_picks_as_people_save_them(save, workbook):
    text = save("Picks\n\nUser;Item;Quantity\nU1;bread;1,0\nU1;wine;1,0\n".encode("utf-16"), "picks.csv")
    sheet = workbook("picks.xlsx", Sheet1=[["user", "item"], ["U1", "bread"], ["U1", "wine"]])
    assert [optrec.check("picnic", picks).objective for picks in (text, sheet)] == [8, 8]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_model_file_in_any_form(save, encoding, end):
    text = f'# Zoë\u2019s rule – £{end}extends = "selection"{end}where = "item == \'café\'"{end}'
    model = Model.load(save(text.encode(encoding), "rule.toml"), capital=2000)
    assert optrec.solve(save(CLEAN), model).picks["item"].tolist() == ["café"]


@pytest.mark.parametrize(
    ("text", "cause"), [("extends = \u201cbasic\u201d", "curly"), ('extends\u00a0= "basic"', "no-break space")]
)
def test_pasted_text_in_a_model_is_named(save, text, cause):
    with pytest.raises(InputError, match=cause):
        Model.load(save(text, "rule.toml"))


def test_clean_files_load_no_detector():
    detectors = {"charset_normalizer", "clevercsv", "openpyxl"}
    code = f"import sys, optrec; optrec.read('shop'); print({detectors} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

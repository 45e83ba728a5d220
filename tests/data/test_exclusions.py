"""A ban is applied or refused, and never lost."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import optrec
from optrec import InputError, Instance
from tests.support.small_shop import ITEMS, NO_WINE, SCORES, USERS, picked, saved


def with_wine_as(name, exclusions, others=("1", "2")):
    """The shop, with other ids for its items."""
    names = [*others, name]
    return Instance(ITEMS.assign(item=names), USERS, SCORES.assign(item=names), exclusions)


@pytest.mark.parametrize(
    "name",
    ["exclusions.snappy.parquet", "Exclusions.ZSTD.parquet", "exclusions.parquet.gzip", "exclusions.gz.parquet"],
)
def test_a_word_for_the_compression_may_be_in_the_name(tmp_path, name):
    NO_WINE.to_parquet(saved(tmp_path) / name)
    assert picked(tmp_path) == ["tea"]


@pytest.mark.parametrize(("suffix", "codec"), [("gz", "gzip"), ("bz2", "bz2"), ("zst", "zstd")])
def test_compressed_text_is_read(tmp_path, suffix, codec):
    with pa.output_stream(saved(tmp_path) / f"exclusions.csv.{suffix}", codec) as file:
        file.write(b"user,item\nann,wine\n")
    assert picked(tmp_path) == ["tea"]


@pytest.mark.parametrize(
    "name",
    [
        *("exclusion.csv", "exclusions (1).csv", "exclusions_2026.csv", "Exclusions - Copy.csv", "exlusions.csv"),
        *("shopExclusions.csv", "excluded_items.csv", "exclusions.v2.csv", "exclusions.csv.csv", "_exclusions.csv"),
        *("exclusions.csv.zip", "exclusions.json", "exclusions", "bans.csv", "block-list.txt", "exclusions .csv"),
    ],
)
@pytest.mark.parametrize("beside", [{}, {"exclusions": NO_WINE.assign(item="jam")}])
def test_a_file_that_looks_like_exclusions_is_refused(tmp_path, name, beside):
    (saved(tmp_path, **beside) / name).write_text("user,item\nann,wine\n")
    with pytest.raises(InputError, match=name.partition(" ")[0]):
        optrec.read(tmp_path)


def test_such_a_file_is_read_once_it_is_named(tmp_path):
    NO_WINE.to_csv(saved(tmp_path) / "bans.csv")
    assert picked(optrec.read(tmp_path, exclusions=tmp_path / "bans.csv")) == ["tea"]


@pytest.mark.parametrize(
    ("role", "name"), [("users", "users_2026.csv"), ("users", "user.csv"), ("scores", "als scores.csv")]
)
def test_a_file_that_looks_like_another_missing_table_is_refused(tmp_path, role, name):
    (saved(tmp_path) / f"{role}.csv").rename(tmp_path / name)
    with pytest.raises(InputError, match=f"{name} looks like a table of {role}.*--{role}"):
        optrec.read(tmp_path)


def test_other_files_are_left_alone(tmp_path):
    saved(tmp_path, exclusions=NO_WINE)
    others = ["exclusions.csv.bak", "~$exclusions.xlsx", "make_exclusions.py", "items_old.csv", "exclusives.csv"]
    for name in [*others, "inclusions.csv", "banners.csv", "urban.csv"]:
        (tmp_path / name).write_text("user,item\nann,tea\n")
    optrec.solve(tmp_path, out=tmp_path / "with-exclusions")
    assert picked(tmp_path) == ["tea"]


@pytest.mark.parametrize(
    "sheets", [["items", "scores", "Exclusions 2026"], ["items", "scores", "exclusions", "More exclusions"]]
)
def test_a_sheet_that_looks_like_exclusions_is_refused(tmp_path, sheets):
    with pd.ExcelWriter(tmp_path / "shop.xlsx") as book:
        for title in sheets:
            {"items": ITEMS, "scores": SCORES}.get(title, NO_WINE).to_excel(book, sheet_name=title, index=False)
    with pytest.raises(InputError, match=f"sheet '{sheets[-1]}' looks like a table of exclusions"):
        optrec.read(tmp_path / "shop.xlsx")


def test_exclusions_in_the_workbook_of_another_table_are_not_passed_over(tmp_path):
    with pd.ExcelWriter(saved(tmp_path, items=None) / "items.xlsx") as book:
        ITEMS.to_excel(book, sheet_name="items", index=False)
        NO_WINE.to_excel(book, sheet_name="exclusions", index=False)
    with pytest.raises(InputError, match="sheet 'exclusions' looks like a table of exclusions"):
        optrec.read(tmp_path)
    assert picked(optrec.read(tmp_path, exclusions=tmp_path / "items.xlsx")) == ["tea"]


@pytest.mark.parametrize("wine", [30, "30", 30.0, Decimal("30.000")])
@pytest.mark.parametrize(
    "banned",
    [
        *(pa.array([30, 99], kind) for kind in (pa.int8(), pa.uint64(), pa.float32(), pa.float64())),
        *(pa.array([Decimal(30), Decimal(99)], pa.decimal128(38, scale)) for scale in (0, 2, 9)),
        *(pa.array([f"30{end}", f"99{end}"]) for end in ("", ".0", ".00", ".000000000", " ")),
        pa.array([Decimal(30), Decimal("99.5")]),
        pa.array([b"30", b"99"]),
    ],
    ids=lambda column: f"{column.type}-{column[0]}",
)
def test_ids_of_another_type_match(wine, banned):
    others = [type(wine)(0), type(wine)(20)]
    shop = with_wine_as(wine, pa.table({"user": ["ann", "ann"], "item": banned}), others)
    assert shop.excluded.tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("wine", "written", "cause"),
    [
        *(("wine", cell, "Did you mean 'wine'") for cell in ("Wine", "wi\0ne", "wine\x1a", "\ufeffwine", "wineÿ")),
        *(("wine", cell, "Did you mean 'wine'") for cell in ("'wine", "wine, gin", "<b>wine</b>&nbsp;", "wine\u200b")),
        ("007", "7", "Did you mean '007'"),
        ("30", "30.0", "Did you mean '30'"),
        ("1234", "1,234", "Did you mean '1234'"),
        ("rosé", "rose", "Did you mean 'rosé'"),
        ("rosé", "rosÃ©", "wrong encoding"),
        ("rosé", "ros\ufffd", "wrong encoding"),
        ("чай", "чай".encode("cp1251").decode("cp1252"), "wrong encoding"),
        ("чай".encode("cp1251").decode("cp1252"), "чай", "wrong encoding"),
        ("чай", "???", "wrong encoding"),
        ("5012345678900", "5.01235E+12", "lost its last digits"),
        ("wine", "", "item is empty"),
        ("wine", "*", "names one item"),
    ],
)
def test_a_ban_that_nearly_matches_is_refused(wine, written, cause):
    with pytest.raises(InputError, match=f"row 1 .*{cause}"):
        with_wine_as(wine, {"user": ["ann", "ann"], "item": ["1", written]})


def test_a_float_that_has_lost_digits_is_refused():
    with pytest.raises(InputError, match="too large to hold all its digits"):
        with_wine_as(2**24 + 1, {"user": ["ann", "ann"], "item": np.float32([1, 2**24 + 1])}, others=(1, 2))


@pytest.mark.parametrize(("user", "cause"), [("ANN", "Did you mean 'ann'"), (None, "user is empty")])
def test_a_user_that_nearly_matches_is_refused(user, cause):
    with pytest.raises(InputError, match=cause):
        Instance(ITEMS, USERS, SCORES, {"user": ["ann", user], "item": ["jam", "wine"]})


def test_a_delisted_item_in_another_script_is_skipped():
    assert picked(with_wine_as("чай", {"user": ["ann", "ann"], "item": ["чай", "кофе"]})) == ["2"]


def test_rows_that_can_ban_nothing_are_skipped():
    rows = [("ann", "12-3"), ("ann", "gone"), ("bob", "12-3"), (None, "gone"), ("ann", "1-23"), ("ANN", "12-3")]
    shop = with_wine_as("12-3", pd.DataFrame(rows, columns=["user", "item"]), others=("a", "b"))
    assert picked(shop) == ["b"]
    assert shop.notes == ["the exclusions table: skipped 5 rows with an unknown id."]


@pytest.mark.parametrize(
    ("exclusions", "example"),
    [
        (NO_WINE.assign(item="SKU-3"), "item 'SKU-3'"),
        (NO_WINE.assign(user=17), "user '17'"),
        ({"user": ["wine"], "item": ["ann"]}, "item 'ann'"),
    ],
)
def test_exclusions_that_match_nothing_are_refused(exclusions, example):
    with pytest.raises(InputError, match=f"no row matches.*{example} is not in"):
        Instance(ITEMS, USERS, SCORES, exclusions)


def test_exclusions_need_scores_unless_there_are_none():
    with pytest.raises(InputError, match="no scores to ban"):
        Instance(ITEMS, exclusions=NO_WINE)
    assert picked(Instance(ITEMS, USERS, SCORES, NO_WINE[:0])) == ["wine"]


@pytest.mark.parametrize(
    "start", ["user,item,why\nann,rosé,age\n", "user,item,why\r\nann,чай,\r\n", "\ufeffuser,item\n\n"]
)
def test_a_stray_byte_in_utf8_is_placed(tmp_path, start):
    (saved(tmp_path) / "exclusions.csv").write_bytes(start.encode() + b"ann,caf\xe9\n")
    with pytest.raises(InputError, match=r"exclusions.csv, row 3: the byte 0xE9 is not UTF-8"):
        optrec.read(tmp_path)


def test_windows_text_that_is_partly_valid_utf8_by_chance_is_read(tmp_path):
    (tmp_path / "items.csv").write_bytes("item\nNESTLÉ® café\nSpaß…\n".encode("cp1252"))
    assert optrec.read(tmp_path).items["item"].tolist() == ["NESTLÉ® café", "Spaß…"]

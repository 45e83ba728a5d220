"""Reading the pairs table."""

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance
from optrec.data import pairs

ITEMS = pd.DataFrame({"item": ["jam", "rice", "tea"]})
PAIRS = pd.DataFrame(
    {
        "item": ["tea", "jam", "rice", "rice"],
        "other": ["jam", "tea", "jam", "tea"],
        "rule": ["conflicts", "Conflicts ", "NEEDS", None],
    }
)


def rules(shop):
    return shop.item_pairs.needs.tolist(), shop.item_pairs.conflicts.tolist()


def test_every_source_gives_the_same_rules(tmp_path):
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    PAIRS.to_csv(tmp_path / "pairs.csv", index=False)
    with pd.ExcelWriter(tmp_path / "shop.xlsx") as book:
        ITEMS.to_excel(book, sheet_name="Items", index=False)
        PAIRS.to_excel(book, sheet_name="Pairs", index=False)
    shops = [
        Instance(ITEMS, pairs=PAIRS),
        Instance(ITEMS, pairs=PAIRS.set_index(["item", "other"])),
        Instance(
            ITEMS, pairs=PAIRS.set_axis(["SKU", "With", "Kind"], axis=1), columns={"other": "With", "rule": "Kind"}
        ),
        optrec.read(tmp_path),
        optrec.read(tmp_path / "shop.xlsx"),
        optrec.read(tmp_path / "items.csv", pairs=tmp_path / "pairs.csv"),
    ]
    assert [rules(shop) for shop in shops] == [([[1, 0]], [[0, 2]])] * len(shops)
    assert len(shops[0].pairs) == 4


@pytest.mark.parametrize("table", [PAIRS[:0], PAIRS.drop(columns="rule").assign(lift=2), PAIRS.assign(rule=None)])
def test_a_table_need_have_no_rules(table):
    assert not Instance(ITEMS, pairs=table).item_pairs.has_rules


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (PAIRS.assign(other="Tea"), "other 'Tea' is not in the items table. Did you mean 'tea'"),
        (PAIRS.assign(item="oil"), "item 'oil' is not in the items table"),
        (PAIRS.assign(other=None), "other is empty"),
        (PAIRS.assign(other="jam"), r"row 1 \(item 'jam'\): other is the item itself"),
        (PAIRS.assign(rule="conflict"), "Did you mean 'conflicts'"),
        (PAIRS.assign(rule="requires"), "Choose from: needs, conflicts"),
        (PAIRS.drop(columns="other"), "no 'other' column"),
        (PAIRS.rename(columns={"rule": "rules"}), "--column rule=rules"),
    ],
)
def test_mistakes_are_named(table, words):
    with pytest.raises(InputError, match=words):
        Instance(ITEMS, pairs=table)


def test_an_item_has_a_limit_on_its_rules(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_RULES_PER_ITEM", 1)
    with pytest.raises(InputError, match="the item 'tea' has 2 rules"):
        Instance(ITEMS, pairs=PAIRS.assign(rule=["conflicts", None, None, "conflicts"]))


@pytest.mark.parametrize("name", ["item_pairs.csv", "pair.csv", "Pairs (1).csv", "conflicts.csv"])
def test_a_name_that_resembles_pairs_is_refused(name, picnic):
    (picnic / name).write_text("item,other\n")
    with pytest.raises(InputError, match="looks like a table of pairs"):
        optrec.read(picnic)


def test_other_words_do_not_resemble_it(picnic):
    for name in ("paris.csv", "repairs.csv", "chairs.csv"):
        (picnic / name).write_text("a\n")
    assert optrec.read(picnic).pairs is None

"""Tables as data lakes keep them: folders of parts, Hive keys and Delta Lake."""

import base64
import gzip
import json
import struct
import sys
from datetime import UTC, datetime

import deltalake
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import optrec
from optrec import InputError, Model
from optrec.data.reading import read_table
from tests.support.small_shop import ITEMS, NO_WINE, SCORES, picked, saved


@pytest.fixture(params=["in memory", "streamed", "partitioned"])
def shop(request, monkeypatch, tmp_path):
    """The small shop without its scores."""
    if request.param != "in memory":
        monkeypatch.setattr("optrec.data.files.STREAMED_ROWS", 0)
    if request.param == "partitioned":
        monkeypatch.setattr("optrec.solving.partitions.cut.PARTITION_ROWS", 1)
    return saved(tmp_path, scores=None)


def write_parts(folder, parts):
    """Each part is a frame, to be written as Parquet, or a file's content."""
    for name, part in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(part, pd.DataFrame):
            part.to_parquet(folder / name, index=False)
        else:
            (folder / name).write_bytes(part.encode() if isinstance(part, str) else part)
    return folder


@pytest.mark.parametrize("keys", [None, ["item"]])
def test_rows_deleted_from_a_delta_table_stay_deleted(shop, keys):
    deltalake.write_deltalake(shop / "scores", SCORES, partition_by=keys)
    assert picked(shop) == ["wine"]
    table = deltalake.DeltaTable(shop / "scores")
    table.delete("item = 'wine'")
    table.create_checkpoint()
    assert picked(shop) == ["tea"]


def test_a_delta_table_may_gain_a_column(shop):
    deltalake.write_deltalake(shop / "scores", SCORES[:2])
    deltalake.write_deltalake(shop / "scores", SCORES[2:].assign(sold_out=1), mode="append", schema_mode="merge")
    model = Model.define("in stock", extends="max-profit", where="fill(sold_out, 0) == 0")
    assert sorted(optrec.solve(shop, model).picks["item"]) == ["jam", "tea"]


def commit(folder, *actions):
    (folder / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))


def first_commit(folder):
    lines = (folder / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    return {kind: action for line in lines for kind, action in json.loads(line).items()}


def test_a_deletion_vector_is_applied(shop):
    """The Delta protocol's inline form: a magic number and a 64-bit Roaring bitmap of row 2, in Z85."""
    deltalake.write_deltalake(shop / "scores", SCORES)
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, 2)
    z85 = bytes.maketrans(
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
        b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
    )
    inline = base64.b85encode(bitmap, pad=True).translate(z85).decode()
    vector = {"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": len(bitmap), "cardinality": 1}
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    file = first_commit(shop / "scores")["add"]
    commit(
        shop / "scores",
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}},
        {"remove": {"path": file["path"], "dataChange": True}},
        {"add": file | {"deletionVector": vector}},
    )
    assert picked(shop) == ["tea"]


def test_a_renamed_delta_column_is_read_under_its_new_name(shop):
    deltalake.write_deltalake(shop / "scores", SCORES.rename(columns={"score": "old"}))
    metadata = first_commit(shop / "scores")["metaData"]
    schema = json.loads(metadata["schemaString"])
    for number, field in enumerate(schema["fields"], 1):
        field["metadata"] = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": field["name"]}
    schema["fields"][-1]["name"] = "score"
    mapping = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "3"}
    commit(
        shop / "scores",
        {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}},
        {"metaData": metadata | {"schemaString": json.dumps(schema), "configuration": mapping}},
    )
    assert optrec.solve(shop).objective == 0.9


def test_delta_files_are_never_read_without_their_log(tmp_path, monkeypatch):
    deltalake.write_deltalake(tmp_path / "lake" / "scores", SCORES, partition_by=["user"])
    for place in (tmp_path / "lake", tmp_path / "lake/scores/user=ann", next(tmp_path.rglob("*.parquet"))):
        with pytest.raises(InputError, match=r"Delta Lake.*Name .*scores instead"):
            read_table(place)
    (tmp_path / "lake/scores/_delta_log" / f"{0:020}.json").write_text("{")
    with pytest.raises(InputError, match="cannot be read as a Delta Lake table"):
        read_table(tmp_path / "lake/scores")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"Delta Lake table.*\[delta\]"):
        read_table(tmp_path / "lake/scores")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_temporary/0/part-1.parquet", "has not finished"),
        ("part-1.csv", "parts of different kinds"),
        ("part-1.parquet", "part-1.parquet cannot be read"),
    ],
)
def test_a_folder_that_would_be_misread_is_refused(shop, name, cause):
    write_parts(shop / "scores", {"part-0.parquet": SCORES, name: "{}"})
    with pytest.raises(InputError, match=cause):
        optrec.read(shop)


def test_a_column_that_the_first_part_lacks_is_not_lost(shop):
    write_parts(shop / "scores", {"0.parquet": SCORES[:2], "1.parquet": SCORES[2:].assign(price=25)})
    with pytest.raises(InputError, match=r"0.parquet, row 1 .*price is empty"):
        optrec.solve(shop)
    result = optrec.solve(shop, Model.define("cheap", maximize="score", where="fill(scores.price, items.price) < 20"))
    assert sorted(result.picks["item"]) == ["jam", "tea"]


def test_parts_may_differ_in_the_order_and_types_of_their_columns(shop):
    items = ITEMS.assign(item=[1, 2, "3a"])
    first = pd.DataFrame({"user": "ann", "item": [1, 2], "score": [0.1, 0.7]}).astype({"score": "float32"})
    second = pd.DataFrame({"score": [0.2], "item": "3a", "user": "ann", "model": "als"}).astype({"user": "category"})
    write_parts(
        saved(shop, items=items, scores=None) / "scores", {"000000_0": first, "000001_0": second, "2": first[:0]}
    )
    result = optrec.solve(shop, Model.define("all", maximize="score"))
    assert result.picks[["item", "score"]].to_numpy().tolist() == [["2", 0.7], ["3a", 0.2], ["1", 0.1]]


def test_hive_keys_are_text(shop):
    users = pd.DataFrame({"user": ["007", "7", "a/b c"], "budget": 20})
    folders = {"007": "jam", "7": "tea", "a%2Fb%20c": "wine"}
    parts = {f"_run=1/user={key}/0.parquet": pd.DataFrame({"item": [x], "score": 1}) for key, x in folders.items()}
    write_parts(saved(shop, users=users, scores=None) / "scores", parts | {"_SUCCESS": "", ".0.crc": "x"})
    picks = optrec.solve(shop).picks
    assert picks[["user", "item"]].to_numpy().tolist() == [["007", "jam"], ["7", "tea"], ["a/b c", "wine"]]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_key_may_be_empty_or_also_in_the_file(tmp_path, suffix):
    frames = {"aisle=01/price=4": ITEMS[:1], "aisle=__HIVE_DEFAULT_PARTITION__/price=3": ITEMS[1:2]}
    parts = {f"{keys}/0.{suffix}": x if suffix == "parquet" else x.to_csv(index=False) for keys, x in frames.items()}
    table = read_table(write_parts(tmp_path / "items", parts))
    assert (table.columns["aisle"].to_pylist(), table.numbers("price").tolist()) == (["01", None], [4, 3])


def test_a_folder_of_parts_may_be_a_lone_items_table(tmp_path):
    ITEMS.to_parquet(tmp_path / "range", partition_cols=["profit"], index=False)
    assert optrec.solve(tmp_path / "range", Model.load("selection", capital=6)).objective == 7


def test_a_part_of_receipts_keeps_the_keys_of_its_folders(tmp_path):
    write_parts(tmp_path, {"sales/date=2026-01-31/store=007/0.parquet": NO_WINE})
    table = read_table(next(tmp_path.rglob("*.parquet")), role="receipts")
    assert (table.cell("date", 0), table.cell("store", 0)) == ("2026-01-31", "007")


def test_sparks_times_are_in_utc(tmp_path):
    times = pa.table({"time": [datetime(2026, 1, 31, 23), datetime(9999, 12, 31)]})
    parquet.write_table(times, tmp_path / "sales.parquet", flavor="spark", store_schema=False)
    expected = [datetime(2026, 1, 31, 23, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)]
    assert read_table(tmp_path / "sales.parquet").columns["time"].to_pylist() == expected


def test_a_folder_of_csv_parts_is_one_table(tmp_path):
    parts = {
        "part-0.csv": "user,item,score\nann,jam,0.1\nann,tea,0.9\n",
        "part-1.csv": "",
        "part-2.csv": "user,item,score\n",
        "part-3.csv.gz": gzip.compress(b"Score,Item,User\n0.8,wine,ann\n"),
    }
    write_parts(saved(tmp_path, scores=None) / "scores.csv", parts | {"_SUCCESS": "", ".part-0.csv.crc": "x"})
    assert optrec.read(tmp_path).scores["item"].tolist() == ["jam", "tea", "wine"]
    assert picked(tmp_path) == ["wine"]
    write_parts(tmp_path / "scores.csv", {"part-4.csv": "user,item,score\nann,tea,0.5\n"})
    with pytest.raises(InputError, match=r"part-4.csv, row 2 .*also in .*part-0.csv, row 3"):
        optrec.read(tmp_path)
    write_parts(tmp_path / "scores.csv", {"part-4.csv": "ann,gin,0.5\n"})
    with pytest.raises(InputError, match="Give each part a header"):
        optrec.read(tmp_path)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        ([r'"Tea, \"fine\""', r'"TV 32\""', r"a\b", '""'], ['Tea, "fine"', 'TV 32"', r"a\b", ""]),
        ([r'"TV 32\""', r'"TV 40\""'], ['TV 32"', 'TV 40"']),
        ([r'"\"a\", \"b\""', r'"c,\\"'], ['"a", "b"', "c,\\"]),
        ([r'"C:\shop\"', r'"{""a"": ""\""""}"'], ["C:\\shop\\", r'{"a": "\""}']),
    ],
)
def test_quotes_may_be_escaped_as_spark_does(tmp_path, cells, names):
    (tmp_path / "items.csv").write_text("item,name,price\n" + "".join(f"x,{cell},1\n" for cell in cells))
    assert read_table(tmp_path / "items.csv").columns["name"].to_pylist() == names

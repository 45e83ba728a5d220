"""Paths and URLs."""

import pickle
from pathlib import Path

import pytest

from optrec import InputError
from optrec.core.location import is_url, location


@pytest.mark.parametrize("text", ["shop", "a/b.csv", "C:/shop", "c://shop", "notes:/a", "./s3://a", "sales-?.csv"])
def test_a_path_stays_local(text):
    assert not is_url(text)
    assert location(text) == Path(text)


def test_a_file_url_is_a_local_path(tmp_path):
    assert location((tmp_path / "a b.csv").as_uri()) == tmp_path / "a b.csv"


def test_every_spelling_of_a_url_names_the_same_object(bucket):
    url = f"{bucket}/shop/items.csv"
    for given in (url, Path(url), url.replace("s3:", "s3a:"), url.replace("s3:", "S3:"), f"{url}?region=us-east-1"):
        assert location(given) == bucket / "shop" / "items.csv"
        assert str(location(given)) == url


def test_a_password_is_never_shown(bucket):
    place = location(str(bucket).replace("://", "://testing:hidden@"))
    assert place.is_dir()
    assert "hidden" not in f"{place} {place!r}"


def test_a_remote_path_works_like_a_local_one(bucket):
    file = bucket / "a b/50% #1?.csv.gz"
    assert not file.exists()
    file.write_bytes(b"as given")
    assert pickle.loads(pickle.dumps(location(str(file)))).read_bytes() == b"as given"
    assert (file.is_file(), file.is_dir(), file.parent.is_dir()) == (True, False, True)
    assert (file.name, file.suffix, file.parents) == ("50% #1?.csv.gz", ".gz", (bucket / "a b", bucket))
    assert list(bucket.iterdir()) == [file.parent]
    assert list(file.parent.iterdir()) == [file]
    file.unlink()
    file.unlink(missing_ok=True)
    with pytest.raises(FileNotFoundError):
        file.read_bytes()
    with pytest.raises(TypeError):
        Path(file)


def test_other_schemes_go_to_fsspec():
    pytest.importorskip("fsspec")
    file = location("memory://shop/tables/items.csv")
    file.write_bytes(b"item")
    assert [entry.read_bytes() for entry in location("memory://shop/tables").iterdir()] == [b"item"]
    file.unlink()


def test_an_unknown_scheme_is_refused():
    with pytest.raises(InputError, match="nowhere://shop cannot be opened"):
        location("nowhere://shop/items.csv")

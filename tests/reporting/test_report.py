"""The report: its figures by hand, and the page in a browser."""

import json
import os
import re
import shutil
import subprocess
import sys
from html import unescape
from pathlib import Path

import matplotlib
import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model, synthetic
from optrec.core import bundled
from optrec.solving.result.figures import at_most
from tests.model.test_library import EXAMPLES

HOSTILE = '</td><script>document.title = "run"</script><img src=x> $a^$ {{ 7 * 7 }} & 日本語 ' + "W" * 90


def text(page, section):
    markup = re.search(rf'<section id="{section}">(.*?)</section>', page.html, re.DOTALL)[1]
    return " ".join(unescape(re.sub("<[^>]*>", " ", markup)).split())


def grocer(name="Pie", user="u"):
    """With 6 to spend: Pie and Oil earn 5 and score 0.9; Tea, Jam and Oil earn 4 and score 1.5."""
    items = pd.DataFrame(
        {"item": list("abcd"), "name": ["Tea", "Jam", name, "Oil"], "price": [2, 3, 5, 1], "profit": [1, 2, 4, 1]}
    )
    users = pd.DataFrame({"user": [user, f"{user}2"], "budget": [6, 0.5]})
    offered = pd.DataFrame({"item": list("abcd"), "score": [0.5, 0.7, 0.6, 0.3], "because": [None, None, "a", "c"]})
    return Instance(items, users, users[["user"]].merge(offered, "cross"))


def test_slates_by_hand():
    """The top two by score are Jam and Pie, which earn 6 and cost 8."""
    page = optrec.report(grocer(), "max-profit", points=3)
    gain = text(page, "gain")
    assert "25.0% more profit than the most relevant slates" in gain
    assert "16.7% less profit than plain top-k. Top-k breaks the limit “The customer's budget” for 1 customer" in gain
    assert "Profit 5.00 4.00 6.00 Profit × score 2.70 2.20 3.80 Sales 6.00 6.00 8.00" in gain
    assert "is 3.00, against 2.00 for most relevant and 4.00 for plain top-k" in text(page, "prices")
    assert "The customer's budget: raise the max from 0.5 to 1" in text(page, "unserved")
    assert "spend 6.00 · profit 5.00 product price score Pie because you bought Tea" in text(page, "picks")


def test_a_selection_by_hand():
    page = optrec.report("market-stall", points=3)
    assert "17.5% more profit than the greedy selection" in text(page, "gain")
    assert "Shadow prices" in text(page, "limits")
    assert "synthetic data" in page.html


def test_top_k_heeds_exclusions_and_is_told_of_shared_limits():
    assert "Top-k breaks the limit “stock” in 1 group" in text(optrec.report("last-cake", points=2), "gain")
    shop = grocer()
    shop = Instance(shop.items, shop.users, shop.scores, pd.DataFrame({"user": ["u"], "item": ["c"]}))
    assert "the same profit as plain top-k. Top-k keeps every limit" in text(
        optrec.report(shop, "max-profit", points=2), "gain"
    )


def test_with_no_plan_it_says_which_limit_to_lift(cli, tmp_path):
    model = Model.load(bundled.instances()["market-stall"] / "model.toml").limit("range", min=1_000)
    page = optrec.report("market-stall", model)
    assert text(page, "limits") == "What holds it back Without “range”, there would be a plan."
    assert cli("report", "picnic", "--set", "budget=0", "--out", tmp_path / "none.html")[0] == 1


@pytest.mark.parametrize("name", ["trust", "offers", "schedule", "exposure"])
def test_other_kinds_of_model(name):
    example = EXAMPLES[name]
    model = Model.load(name, **example.settings)
    assert optrec.report(example.instance, model, points=2).result.objective == pytest.approx(example.worth)
    user, slate = next(iter(example.slates.items()))
    assert len(optrec.explain(example.instance, model, user=user).picks) == len(slate.split())


def test_its_size_does_not_grow_with_the_users():
    model = Model.load("win-win", slots=5)
    few, many = (
        len(optrec.report(synthetic.shop(users, 10, 50, budget=3), model, points=2).html) for users in (60, 3_000)
    )
    assert many < 1.2 * few


def test_a_failed_write_leaves_the_earlier_page(tmp_path, monkeypatch):
    def full_disk(path, *_, **__):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    (page := tmp_path / "report.html").write_text("earlier")
    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(InputError, match="No space left"):
        optrec.report("picnic", out=page, points=2)
    assert (list(tmp_path.iterdir()), page.read_text()) == ([page], "earlier")


def test_a_link_to_an_input_is_refused(picnic):
    (picnic / "report.html").symlink_to(picnic / "items.csv")
    with pytest.raises(InputError, match="is an input"):
        optrec.report(picnic, out=picnic / "report.html")


def test_the_callers_plots_are_left_alone():
    with matplotlib.rc_context({"text.usetex": True, "font.size": 31}):
        optrec.report("picnic", points=2)
        assert (matplotlib.rcParams["font.size"], matplotlib.rcParams["text.parse_math"]) == (31, True)


def test_solving_imports_nothing_of_the_report():
    script = "import sys; from optrec.cli.main import main; main(['solve', 'picnic']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "pandas" in modules
    assert not {"matplotlib", "jinja2", "scipy"} & set(modules)


def test_notebooks_get_text_as_text():
    shop = grocer(HOSTILE, HOSTILE)
    result = optrec.solve(shop, "max-profit", keep=["name"])
    verdict = optrec.check(shop, pd.DataFrame({"user": HOSTILE, "item": ["b", "c"]}), "max-profit")
    for shown in (result, verdict, optrec.explain(shop, "max-profit", user=HOSTILE)):
        assert "<script" not in shown._repr_html_()
        assert HOSTILE in unescape(shown._repr_html_())


FRAME = """<!DOCTYPE html><iframe src="report.html" style="width:360px;height:800px" onload="
const page = this.contentDocument, images = [...page.images];
document.body.textContent = JSON.stringify({
  title: page.title, text: page.body.textContent, scripts: page.scripts.length,
  drawn: images.map(image => image.naturalWidth > 0),
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  addresses: [...page.querySelectorAll('[src], [href]')].map(node => (node.src || node.href).split(':')[0]),
})"></iframe>"""


def test_on_a_phone_in_chromium(tmp_path):
    """The page allows no script, so another one frames it and takes the measurements."""
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    model = Model.load("max-profit").limit(HOSTILE, per=["user"], max=3)
    optrec.report(grocer(HOSTILE, HOSTILE), model, out=tmp_path / "report.html", title=HOSTILE, points=3)
    (tmp_path / "frame.html").write_text(FRAME)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--dump-dom"]
    flags.append(f"--user-data-dir={tmp_path / 'profile'}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    run = subprocess.run(
        [browser, *flags, (tmp_path / "frame.html").as_uri()], capture_output=True, timeout=120, check=True
    )
    seen = json.loads(unescape(re.search(r"<body>(.*)</body>", run.stdout.decode(), re.DOTALL)[1]))
    assert (seen["title"], seen["scripts"], seen["drawn"], seen["overflow"]) == (HOSTILE, 0, [True, True], 0)
    assert set(seen["addresses"]) == {"data"}
    assert f"{HOSTILE}because you bought Tea" in seen["text"]


@pytest.mark.parametrize(
    ("model", "phrase"),
    [
        (Model.define(maximize="score"), "The best slate of 1 customer is empty"),
        (Model.load("threshold", threshold=-1.45, slots=1), "for 1.4 less relevance"),
        (Model.load("threshold", threshold=0, slots=1).limit("aisle", per=["aisle"], max=1), "does not cover 4 items"),
    ],
    ids=["no limits", "a trade", "no groups"],
)
def test_scores_below_zero_and_other_corners(model, phrase):
    shop = grocer()
    scores = shop.scores.query("user == 'u'").assign(score=[-1.5, -1.3, -1.4, -1.7])
    shop = Instance(shop.items.assign(aisle=None), scores=scores)
    assert phrase in optrec.report(shop, model, points=2).html
    assert optrec.explain(shop, model, user="u").status == "optimal"


def test_a_baseline_that_is_not_proven_is_not_called_the_best():
    assert "stopped early" in text(optrec.report("shop", points=2, solver="greedy"), "gain")
    assert "stopped early" not in text(optrec.report(grocer(), points=2), "gain")


@pytest.mark.parametrize(("gap", "shown"), [(0.104, "11%"), (0.07, "7%"), (1.234, "130%"), (1.01e-7, "0.000011%")])
def test_a_proven_gap_is_rounded_up(gap, shown):
    assert at_most(gap) == shown


def test_without_money_nothing_is_said_to_be_bought():
    shop = grocer("Pie\x1b[2J")
    shop = Instance(shop.items[["item", "name"]], scores=shop.scores)
    page = optrec.report(shop, Model.define(maximize="score")).html
    assert ("is bought" in page, "as bought" in page, "Pie [2J" in page) == (False, False, True)


def test_a_price_band_holds_its_upper_edge():
    """The plan has Oil at 1 and Pie at 5; the most relevant are at 1, 2 and 3; top-k is at 3 and 5."""
    mix = text(optrec.report(grocer(), "max-profit", points=2), "prices")
    assert "up to 1 50.0% 33.3% 0.0% 1 to 2 0.0% 33.3% 0.0% 2 to 3 0.0% 33.3% 50.0% over 3 50.0% 0.0% 50.0%" in mix


@pytest.mark.parametrize("profit", [[1, 100], [100, 1]])
def test_a_tie_in_relevance_is_no_gain(one_user, profit):
    page = optrec.report(one_user(9, price=[1, 1], profit=profit), Model.load("win-win", slots=1), points=2)
    assert "the same profit as the most relevant" in text(page, "gain")


def test_a_time_out_proves_nothing():
    page = optrec.report("shop", solver="highs", time_limit=1e-9)
    assert (page.result.status, "No answer was found" in page.html) == ("unknown", True)

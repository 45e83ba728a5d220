"""Each method against an example worked by hand, and against dense algebra or `implicit`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from optrec import Receipts, Scorer
from optrec.scoring import sparse_products

SHOPPERS = {"ann": "ab", "bob": "abc", "cat": "acd", "dan": "de"}


def frame(shoppers=SHOPPERS):
    return pd.DataFrame([(user, item) for user, items in shoppers.items() for item in items], columns=["user", "item"])


def scores(receipts, method, user="ann", top=9, **settings):
    found = Scorer(method, calibrate=False, **settings).fit(receipts).score(user, top)
    return dict(zip(found["item"], found["score"], strict=True))


def near(expected):
    return pytest.approx(expected, rel=1e-4)


@pytest.fixture
def ratings():
    rng = np.random.default_rng(3)
    return rng.uniform(1, 5, (40, 30)) * (rng.random((40, 30)) < 0.3)


def rated(matrix):
    user, item = np.nonzero(matrix)
    return pd.DataFrame({"user": user, "item": item, "rating": matrix[user, item]})


@pytest.mark.parametrize(("width", "density", "top"), [(5, 0.5, 9), (300, 0.5, 7), (3000, 0.004, 3), (200, 0.3, 1)])
def test_the_product_keeps_the_best_allowed_entries_and_breaks_ties_by_column(width, density, top):
    rng = np.random.default_rng(width)
    left, right = (
        rng.integers(-1, 4, size) * (rng.random(size) < p) for size, p in (((60, 20), 0.5), ((20, width), density))
    )
    allowed = rng.random(width) < 0.8
    barred = rng.random((60, width)) < 0.1
    wanted = sparse_products.Wanted(top, 2, allowed, sparse.csr_array(barred, dtype=np.float32))
    whole = left @ right
    for best in (
        sparse_products.best_of_product(*(sparse.csr_array(x, dtype=np.float32) for x in (left, right)), wanted),
        sparse_products.best_of_dense(left.astype(np.float32), right.astype(np.float32), wanted),
    ):
        for row, (start, end) in enumerate(zip(best.indptr, best.indptr[1:], strict=False)):
            kept = sorted((-x, j) for j, x in enumerate(whole[row]) if x > 0 and allowed[j] and not barred[row, j])
            assert list(zip(-best.data[start:end], best.indices[start:end], strict=True)) == kept[:top]


def test_item_cosine_by_hand():
    # a has 3 buyers, and b, c and d have 2. c shares two with a and one with b; d shares one with a.
    found = Scorer("item-cosine", calibrate=False).fit(frame()).score("ann", 2)
    assert found["score"].tolist() == near([2 / 6**0.5 + 1 / 2, 1 / 6**0.5])
    assert found["item"].tolist() == ["c", "d"]


def test_damping_divides_by_a_power_of_sales():
    assert scores(frame(), "item-cosine", "dan", 2, damping=1) == near({"c": 1 / 2 / 2, "a": 1 / 6**0.5 / 3})


def test_item_cosine_has_implicits_similarities(ratings):
    library = pytest.importorskip("implicit.nearest_neighbours")
    theirs = library.all_pairs_knn(library.normalize(sparse.csr_matrix(ratings.T)).T.tocsr(), 6, show_progress=False)
    fitted = Scorer("item-cosine", neighbours=5, weight="rating").fit(rated(ratings)).fitted
    place = fitted.columns.of_item
    assert fitted.method.network.toarray()[place][:, place] == pytest.approx(theirs.toarray(), abs=1e-6)


def test_recency_halves_old_evidence():
    lines = pd.DataFrame({"user": ["u", "v", "w", "w"], "item": list("aabc"), "time": [0, 10, 20, 20]})
    # Their weights are 1/4, 1/2, 1 and 1; a share is over the sum of each customer's greatest.
    assert scores(lines, "bestsellers", "x", half_life=10) == near({"a": 0.75 / 1.75, "b": 1 / 1.75, "c": 1 / 1.75})


def test_unused_brief_and_returned_purchases_are_no_evidence():
    noise = pd.DataFrame({"user": "bob", "item": list("deff"), "engagement": [0, 2, 9, 9], "quantity": [1, 1, 1, -1]})
    noisy = pd.concat([frame().assign(engagement=9, quantity=1), noise])
    assert scores(noisy, "item-cosine", least_engagement=5) == near(scores(frame(), "item-cosine"))
    assert scores(noisy, "item-cosine")["e"] == near(1 / 6**0.5 + 1 / 2)
    assert "d" not in scores(noisy, "item-cosine", "bob")  # he has it all the same


@pytest.mark.parametrize(
    ("weight", "b"), [("presence", 1), ("count", np.log2(3)), ("quantity", 3), ("engagement", 6), ("rating", 4)]
)
def test_weights(weight, b):
    lines = pd.DataFrame({"user": "u", "item": list("abb"), "quantity": [1, 3, 4], "engagement": [1, 6, 2]})
    assert scores(lines.assign(rating=[1, 2, 4]), "bestsellers", "x", weight=weight) == near({"a": 1 / b, "b": 1})


def test_views_are_weaker_evidence_and_exclude_nothing():
    lines = pd.DataFrame({"user": list("uuv"), "item": list("abb"), "event": ["purchase", "view", "purchase"]})
    found = Scorer("item-cosine", view_weight=0.5, calibrate=False).fit(lines).score("u")
    assert (found["item"].tolist(), found["score"].tolist()) == (["b"], near([0.5 / 1.25**0.5 + 0.5]))
    assert found["because"].isna().all()  # the view adds most, and she did not buy it


@pytest.mark.parametrize("setting", [{"least_age": 5}, {"least_baskets": 2}])
def test_only_mature_accounts_build_the_network(setting):
    lines = frame({"old": "ab", "new": "ac", "ann": "a"}).assign(time=[0, 9, 9, 9, 9])
    assert scores(lines, "item-cosine", top=1, **setting) == near({"b": 1})


def test_each_segment_has_its_own_network_and_a_visitor_has_everyones():
    lines = frame({"ann": "a", "bob": "ab", "cat": "ac", "dan": "a"})
    users = pd.DataFrame({"user": list(SHOPPERS), "town": list("xxyy")})
    scorer = Scorer("item-cosine", user_groups="town", calibrate=False).fit(Receipts(lines, users=users))
    found = scorer.score(["ann", "dan"], 1)
    assert (found["item"].tolist(), found["score"].tolist()) == (["b", "c"], near([0.5**0.5] * 2))
    assert scorer.related("a")["score"].tolist() == near([0.5, 0.5])


@pytest.mark.parametrize(("name", "groups"), [("maturity", [2, 2, 1, 1, 0, 0]), ("rfm", [1, 1, 1, 0, 0, 0])])
def test_computed_segments(name, groups):
    lines = pd.DataFrame({"user": range(6), "item": "a", "time": range(6), "amount": 1})
    assert Scorer("item-cosine", user_groups=name).fit(lines).fitted.profiles.group.tolist() == groups


def test_variants_count_as_one_product():
    items = pd.DataFrame({"item": ["red", "blue", "hat", "sock"], "model": ["shirt", "shirt", None, None]})
    lines = frame({"ann": ["hat"], "bob": ["hat", "blue"], "cat": ["red", "sock"], "dan": ["red"]})
    assert scores(Receipts(lines, items), "item-cosine", top=1, variants="model") == near({"red": 1 / 6**0.5})
    assert list(scores(Receipts(lines, items), "item-cosine", "bob", variants="model")) == ["sock"]


def test_user_votes_by_hand():
    # Ann is 2/√6 like Bob and 1/√6 like Cat. Both have c, and Cat has d.
    assert scores(frame(), "user-cosine", top=2) == near({"c": 1, "d": 1 / 3})
    assert scores(frame(), "user-cosine", top=2, vote="frequent") == near({"c": 1, "d": 1 / 2})
    assert scores(frame(), "user-cosine", top=1, neighbours=1) == near({"c": 1})


def test_association_rules_by_hand():
    shoppers = {"ann": "ab", "u": "ac", "v": "ac", "w": "ad", "x": "bd", "y": "abd", "z": "e"}
    found = Scorer("user-cosine", vote="rules", calibrate=False).fit(frame(shoppers)).score("ann", 2)
    # Both who have b have d. Of the four who have a, two have c.
    assert found[["item", "score"]].to_numpy().tolist() == [["d", 1], ["c", 0.5]]
    no_rule = Scorer("user-cosine", vote="rules", least_support=3).fit(frame(shoppers)).score("ann", 2)
    assert no_rule["score"].tolist() == near([3 / 7, 2 / 7])  # the shares of the bestsellers


def neighbours(matrix, method, **settings):
    fitted = Scorer(method, weight="rating", calibrate=False, **settings).fit(rated(matrix)).fitted
    return fitted.method.near(fitted.profiles, fitted.settings).toarray()


def test_pearson_of_the_lectures_example():
    assert neighbours(np.array([[1, 2, 3], [2, 5, 6]]), "user-pearson")[0, 1] == near(0.9608)


@pytest.mark.parametrize("method", ["user-cosine", "user-pearson"])
@pytest.mark.parametrize("neighbourhood", ["centre", "centroid"])
def test_neighbourhoods_match_dense_algebra(ratings, method, neighbourhood):
    found = neighbours(ratings, method, neighbours=3, neighbourhood=neighbourhood)
    rows = ratings - ratings.mean(axis=1, keepdims=True) * (method == "user-pearson")
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    for user in range(len(rows)):
        members = [user]
        expected = np.zeros(len(rows))
        for _ in range(3):
            nearness = unit @ rows[members if neighbourhood == "centroid" else [user]].mean(axis=0)
            nearness[members] = -np.inf
            members.append(int(nearness.argmax()))
        expected[members[1:]] = np.maximum(unit[members[1:]] @ unit[user], 0)
        assert found[user] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("method", ["cecf-c", "cecf-nc"])
def test_cecf_by_hand(method):
    baskets = {
        "ann": ["a", "ab"],
        "bob": ["ac", "ab"],
        "cat": ["abc", "abd", "a", "a"],
        "dan": ["abd", "abd", "ac", "d"],
    }
    lines = pd.DataFrame(
        [(user, n, item) for user, own in baskets.items() for n, basket in enumerate(own) for item in basket],
        columns=["user", "basket", "item"],
    )
    users = pd.DataFrame({"user": [*baskets, "eve"], "age": ["young", "young", "middle", "old", "young"]})
    receipts = Receipts(lines, pd.DataFrame({"item": list("abcde"), "kind": list("abcdd")}), users)
    # The shares of each group's baskets with kinds a, b, c and d. The young never bought d.
    young, middle, old = np.array([[4, 2, 1, 0], [4, 2, 1, 1], [3, 2, 1, 3]]) / 4
    kinds = slice(3 if method == "cecf-c" else 4)
    likeness = [np.corrcoef(young[kinds], other[kinds])[0, 1] for other in (middle, old)]
    a, b, c, d = np.average([middle, old], axis=0, weights=likeness)
    settings = {"user_groups": "age", "item_groups": "kind", "theta": 0.6}
    # Ann's one neighbour, Bob, has c. Nobody has bought e, but it is of d's kind.
    assert scores(receipts, method, **settings) == near({"c": 0.6 + 0.4 * c, "d": 0.4 * d, "e": 0.4 * d})
    assert scores(receipts, method, "eve", **settings) == near({"a": a, "b": b, "c": c, "d": d, "e": d})


def test_ease_by_hand():
    # With two products, each one's weight on the other is their common buyers over its own buyers plus the ridge.
    assert scores(frame({"ann": "a", "u": "ab", "v": "ab", "w": "b"}), "ease", ridge=1) == near({"b": 2 / (3 + 1)})


def test_ease_is_a_ridge_regression_of_each_product_on_the_rest(ratings):
    from sklearn.linear_model import Ridge

    bought = (ratings > 0).astype(float)
    for item, score in scores(rated(ratings), "ease", 0, top=5, ridge=7).items():
        others = np.delete(bought, item, axis=1)
        assert score == near(Ridge(7, fit_intercept=False).fit(others, bought[:, item]).predict(others[:1])[0])


def test_als_scores_are_the_least_squares_fit_to_its_item_factors(ratings):
    pytest.importorskip("implicit")
    scorer = Scorer("als", factors=3, ridge=2, calibrate=False).fit(rated(ratings))
    factors = scorer.fitted.method.item_factors[scorer.fitted.columns.of_item]
    bought = ratings[0] > 0
    taste = np.linalg.solve(factors.T * (1 + bought) @ factors + 2 * np.eye(3), factors.T @ (2 * bought))
    found = scorer.score(0, 5)
    assert found["score"].tolist() == near(np.sort((factors @ taste)[~bought])[:-6:-1].tolist())


def test_the_blends_regression_is_scikit_learns(monkeypatch):
    from sklearn.linear_model import LogisticRegression

    from optrec.scoring.methods import blend

    rng = np.random.default_rng(0)
    monkeypatch.setattr(blend, "_PRIOR", np.zeros(4))
    signals = rng.normal(size=(500, 3))
    hit = rng.random(500) < 1 / (1 + np.exp(1 - signals @ [1, -2, 0]))
    theirs = LogisticRegression(alpha=blend._TRUST_IN_PRIOR, tol=1e-8).fit(signals, hit)
    ours = blend._regression(np.column_stack([signals, np.ones(500)]), hit.astype(float))
    assert ours == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=1e-3)


def test_the_blend_by_hand():
    # Nothing is held out, so the weights are the prior. EASE's are 2/4 each way, so their mean is 1/4.
    lines = frame({"ann": "a", "u": "ab", "v": "ab", "w": "b"}).assign(time=1)
    odds = (1 + 0.5 / (0.25 / 4)) ** 0.5 * (1 + (2 / 3) / 0.001) ** 0.3
    assert scores(lines, "blend", ridge=1) == near({"b": odds / (1 + odds)})

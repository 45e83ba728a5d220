"""The bundled models whose users share rules, on the instances that docs/library.md works by hand."""

import pytest

import optrec


def slates(result):
    return result.picks.groupby("user")["item"].agg(sorted).to_dict()


@pytest.mark.parametrize(
    ("name", "worth", "expected"),
    [
        ("two-stores", 39, {"Harbour": ["oil", "tea"], "High Street": ["jam", "tea"]}),
        ("spring-offers", 11, {"Ann": ["wine-phone"], "Bob": ["wine-email"], "Cy": ["wine-email"]}),
        ("weekly-mailer", 2.55, {"Ann": ["bread", "cola", "milk"], "Bob": ["bread", "milk", "soup"]}),
    ],
)
def test_the_answer_is_the_one_worked_by_hand(name, worth, expected, exact_solver):
    result = optrec.solve(name, solver=exact_solver)
    assert (result.status, slates(result)) == ("optimal", expected)
    assert result.objective == pytest.approx(worth)


def test_a_mailer_tires_of_what_it_has_shown():
    """Ann's milk is now worth 0.68, and the large one 0.7."""
    again = optrec.solve(optrec.read("weekly-mailer", previous=optrec.solve("weekly-mailer")))
    assert "large milk" in slates(again)["Ann"]


def test_a_recommender_pays_the_price_of_a_soft_promise():
    shop = optrec.read("weekly-mailer")
    model = optrec.Model.load(shop.model, slots=1, discoveries=0)
    recommend = optrec.Recommender(shop, model, prices=optrec.solve(shop, model))
    assert recommend(["soup", "cola"], [0.2, 0.15]).items == ["cola"]

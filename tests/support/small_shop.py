"""A shop in which ann gets wine, unless something rules it out. She then gets tea."""

import pandas as pd

import optrec

ITEMS = pd.DataFrame({"item": ["jam", "tea", "wine"], "price": [4, 3, 9], "profit": [2, 1, 5]})
USERS = pd.DataFrame({"user": ["ann"], "budget": [20]})
SCORES = pd.DataFrame({"user": "ann", "item": ["jam", "tea", "wine"], "score": [0.1, 0.9, 0.8]})
NO_WINE = pd.DataFrame({"user": ["ann"], "item": ["wine"]})
MODEL = 'extends = "win-win"\n[parameters]\nslots = 1\n'


def saved(folder, **tables):
    """Writes the shop as CSV files, with these tables in place of its own. None leaves one out."""
    folder.mkdir(exist_ok=True)
    for role, frame in ({"items": ITEMS, "users": USERS, "scores": SCORES} | tables).items():
        if frame is not None:
            frame.to_csv(folder / f"{role}.csv", index=False)
    (folder / "model.toml").write_text(MODEL)
    return folder


def picked(instance):
    return optrec.solve(instance, optrec.Model.load("win-win", slots=1)).picks["item"].tolist()

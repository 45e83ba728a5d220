"""MovieLens ratings, and a matrix factorisation that predicts them."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from optrec import InputError
from optrec.core.arrays import Floats

_FACTORS, _SWEEPS = 20, 12
_RIDGE, _BIAS_RIDGE = 12.0, 4.0


def read_ratings(folder: Path) -> pd.DataFrame:
    """`user`, `item` and `rating`, with users and items numbered from 0 in id order."""
    names = ["user", "item", "rating"]
    if (file := folder / "ratings.csv").is_file():
        ratings = pd.read_csv(file, header=0, names=names, usecols=[0, 1, 2])
    elif (file := folder / "ratings.dat").is_file():  # user::item::rating::time
        ratings = pd.read_csv(file, sep=":", header=None, names=names, usecols=[0, 2, 4])
    else:
        raise InputError(f"{folder} has neither ratings.csv nor ratings.dat. Name an unzipped MovieLens folder.")
    numbered = ratings.assign(**{key: pd.factorize(ratings[key], sort=True)[0] for key in ("user", "item")})
    return numbered.sort_values(["user", "item"], ignore_index=True)


def predicted(train: pd.DataFrame, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Users × items: the mean, plus two biases, plus a product of factors, by alternating least squares."""
    mean = float(train["rating"].mean())
    cells = (train["user"].to_numpy(), train["item"].to_numpy())
    by_user = csr_array((train["rating"].to_numpy() - mean, cells), shape=shape)
    by_item = by_user.T.tocsr()
    items = rng.normal(0, 0.1, (shape[1], _FACTORS + 1))
    for _ in range(_SWEEPS):
        users = _fitted(by_user, items)
        items = _fitted(by_item, users)
    return np.asarray(mean + users[:, :1] + items[:, 0] + users[:, 1:] @ items[:, 1:].T)


def _fitted(ratings: csr_array[np.float64], others: Floats) -> Floats:
    """Each row's bias and then its factors, by ridge regression on the other side's."""
    design = np.column_stack([np.ones(len(others)), others[:, 1:]])
    width = design.shape[1]
    layout = (ratings.indices, ratings.indptr)
    rated = csr_array((np.ones(ratings.nnz), *layout), shape=ratings.shape)
    residual = csr_array((ratings.data - others[ratings.indices, 0], *layout), shape=ratings.shape)
    outer_products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    gram = (rated @ outer_products).reshape(-1, width, width)
    ridge = np.diag([_BIAS_RIDGE] + [_RIDGE] * _FACTORS)
    return np.asarray(np.linalg.solve(gram + ridge, (residual @ design)[:, :, None])[:, :, 0])

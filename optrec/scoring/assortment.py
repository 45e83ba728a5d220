"""Which of a shop's items go into its instance, and which of those may be candidates."""

from dataclasses import dataclass

import numpy as np

from optrec.core.arrays import Bools
from optrec.core.errors import counted
from optrec.data.receipts.money import Money, estimate
from optrec.data.receipts.receipts import Receipts
from optrec.effort import option

_MARGIN_ADVICE = " --margin supplies a rate."


@dataclass(frozen=True, eq=False)
class Assortment:
    money: Money
    for_sale: Bools
    """The listed items, less those that lack a price or a profit which others have."""
    offered: Bools
    """The items for sale that may be candidates."""
    notes: list[str]
    """What was estimated, and what was left out."""

    @classmethod
    def of(cls, receipts: Receipts, margin: float | None) -> Assortment:
        if margin is not None:
            margin = option("margin", margin, 0, lambda x: 0 <= x <= 1, "a share from 0 to 1, such as 0.3 for 30%")
        money = estimate(receipts, margin)
        notes = list(money.notes)
        for_sale = receipts.items.listed
        if unlisted := int((~for_sale).sum()) - receipts.items.withdrawn:
            notes.append(f"Not offered: {counted(unlisted, 'item')} on the receipts but not in the list of items.")

        has_prices = not np.isnan(money.price).all()
        for name, amounts, advice in (("price", money.price, ""), ("profit", money.profit, _MARGIN_ADVICE)):
            unknown = np.isnan(amounts) & for_sale
            if 0 < unknown.sum() < for_sale.sum():
                notes.append(f"Not offered: {counted(int(unknown.sum()), 'item')} with no {name}.{advice}")
                for_sale = for_sale & ~unknown
            elif unknown.any():
                notes.append(f"No {name} is known, so the model does without.{advice if has_prices else ''}")

        outsized = _outsized_measures(receipts, money) & for_sale
        if outsized.any():
            notes.append(
                f"On no slate: {counted(int(outsized.sum()), 'item')} sold by measure, whose usual line costs far more "
                "than other products do. To offer one, list the price of a litre, a kilogram or a pack."
            )
        return cls(money, for_sale, for_sale & ~outsized, notes)


def _outsized_measures(receipts: Receipts, money: Money) -> Bools:
    """The goods sold by measure whose usual line costs more than nearly anything that is sold by the piece.

    A tank of fuel is priced as one unit only because a millilitre would make no sense. Beside single groceries, its
    profit would then put it first on every slate.
    """
    by_measure = money.units != 1
    if not by_measure.any():
        return np.zeros(len(by_measure), dtype=np.bool_)
    sold = receipts.sales.item
    piece_prices = money.price[sold[~by_measure[sold]]]
    if np.isnan(piece_prices).all():
        return np.zeros(len(by_measure), dtype=np.bool_)
    return np.asarray(by_measure & (money.price > np.nanquantile(piece_prices, 0.95)))

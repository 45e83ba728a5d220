"""Money is never guessed. Where a column may be misread or wrongly left out, the user is asked."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from optrec.core.arrays import Floats
from optrec.core.errors import InputError
from optrec.data.id_headers import bare
from optrec.data.receipts import cells, discounts, statuses
from optrec.data.receipts.mapped import ORDER_SUMS, REFUNDS, MappedTable
from optrec.data.receipts.sample import MoneySample, agree

# All patterns are searched for in a header without its spaces and punctuation.
_COUNT = "qty|quantit|units$|^units|itemssold|^(count|pieces|pcs|menge|anzahl|aantal|qté|cantidad|amount)$"
_PRICE = (
    "price|amount|amt$|total|sales|revenue|turnover|paid|spen[dt]|dollars|^(net|gross|msrp|rrp|mrp|srp|rate|soldfor)$"
    "|^(line|net|gross|order|purchase|transaction)?value|preis|prix|preci?o|preço|prezzo|prijs|betrag|importe|valor$"
    "|umsatz|montant|^(usd|eur|gbp)$"
)
_COST = "cost|cogs|(buy|buying|supplier|supply|vendor|wholesale)price|wholesale$|einkauf|^ek|custo$|coût"
_PROFIT = "profit|margin|markup|grossincome"
_REFUND = "refund|return(?!ing|able)|cancel|void"
_CURRENCY_SIGN = r"[$£€¥₹]"
_NOT_THE_GOODS = (
    "tax|vat|gst|ship|freight|postage|deliver|fees?$|^tips?|disc|coupon|promo(?!price)|refund|return|weight|points"
    "|(?<!pa)(?<!vo)id$|key$|code$|no$|number$|count$|qty|quantit|items|units$|orders|stock|lifetime|rank|band|tier"
    "|level|range|index|score|rating|review|centre|center|channel|person|rep$|date|time|year|month|week|days|^is"
)
_QUALIFICATION = "(incl?|excl?|including|excluding|with|without|before|after|ex|pre)(tax|vat|gst|discount)|discounted"
"""As in `price_incl_tax`, which is about the goods although it names the tax."""
_FOR_REFERENCE = "list|msrp|rrp|mrp|srp|retail|regular|original|base|compare|full|old|was|avg|average|min|max|before"
_REDUCED = "sale|sell|special|promo|discount|offer|current|net|final|actual|paid"
_USUAL_COUNT = 3
_OF_THE_ORDER = "order|invoice|basket|cart|grand|receipt"


def refuse_doubtful(found: MappedTable, products: MappedTable | None) -> None:
    """Asks all the questions about a table of receipts at once."""
    sample = MoneySample(found, products)
    questions = list(_about_quantity(found, sample))
    if found.is_open("price", "amount", "order_total"):
        # If the quantity is in doubt, a column called `amount` may be that quantity, and then it is no money.
        has_amount = "amount" in found and not (questions and found.header("amount") == "amount")
        if "price" not in found and not has_amount:
            questions += _about_missing_money(found, products)
        elif not questions:
            questions += _about_used_money(found, sample)
    questions += _about_cost(found, sample, products)
    _ask([*questions, *_about_refunds(found), *statuses.questions(found)])


def refuse_doubtful_list(products: MappedTable) -> None:
    """Asks all the questions about the list of products at once."""
    questions = list(statuses.questions(products))
    if products.is_open("price", "sale_price"):
        questions += _about_listed_price(products)
    if products.is_open("cost", "profit", "margin_rate") and "cost" not in products and "profit" not in products:
        questions += _about_listed_cost(products)
    _ask(questions)


def _ask(questions: Sequence[str]) -> None:
    if questions:
        raise InputError("\n".join(questions))


def _candidates(found: MappedTable, pattern: str, unless: str = _NOT_THE_GOODS) -> list[str]:
    """The unused columns of numbers, not all 0, whose headers have the pattern."""
    words = {header: re.sub(_QUALIFICATION, "", bare(header)) for header in found.unused()}
    headers = [header for header, word in words.items() if re.search(pattern, word) and not re.search(unless, word)]
    columns = found.table.columns
    numeric = [header for header in headers if cells.holds_numbers(columns[header])]
    return [header for header in numeric if cells.has_other_than_zero(columns[header])]


def _prices(found: MappedTable) -> list[str]:
    """The unused columns that may be what customers pay, by their headers or by a currency sign in their cells."""
    unless = f"{_NOT_THE_GOODS}|{_COST}|{_PROFIT}"
    named = _candidates(found, _PRICE, unless)
    if "price" in found or "amount" in found:
        return named
    signed = [header for header in found.unused() if cells.mostly_match(found.table.columns[header], _CURRENCY_SIGN)]
    return named or [header for header in _candidates(found, "", unless) if header in signed]


def _meanings(found: MappedTable, header: str) -> dict[str, str]:
    return {
        found.option("price", header): f"{header} is what was paid for one unit",
        found.option("amount", header): f"{header} is what was paid for the whole line",
    }


def _about_quantity(found: MappedTable, sample: MoneySample) -> Iterator[str]:
    """If a column of quantities were missed, returns would be read as purchases, and line totals as unit prices."""
    if "quantity" in found or not found.is_open("quantity"):
        return
    for header in found.unused():
        if re.search(_COUNT, bare(header)) and (header != "amount" or _is_whole(sample.numbers(header))):
            choices = {found.option("quantity", header): "it is", found.option("quantity"): "each line is one unit"}
            yield found.question(f"{header} may be the quantity.", choices)
            return
    if found.headers.get("amount") == ("amount",) and found.is_open("amount") and _may_count_units(found, sample):
        choices = {found.option("quantity", "amount"): "it counts units"}
        choices[found.option("amount", "amount")] = "it is what was paid for the whole line"
        yield found.question("amount may be the quantity, as it holds only whole numbers.", choices)


def _is_whole(numbers: Floats) -> bool:
    known = numbers[~np.isnan(numbers)]
    return bool(len(known) and (abs(known - known.round()) < 1e-6).all())


def _may_count_units(found: MappedTable, sample: MoneySample) -> bool:
    """Whole amounts may be counts if no other money accounts for them, or if they are small and start at 1."""
    amount = sample.of("amount")
    if not _is_whole(amount):
        return False
    if "price" in found:
        return not _is_whole(amount / np.where(sample.of("price") > 0, sample.of("price"), np.nan))
    if any(not agree(sample.numbers(header), amount) for header in _prices(found)):
        return True
    listed = (sample.listed_price > 0) & (amount > 0)
    if listed.any():
        ratio = amount[listed] / sample.listed_price[listed]
        is_mostly_one = (amount[listed] == 1).mean() > 0.5
        is_seldom_the_price = (ratio == 1).mean() < 0.5
        return bool(np.median(ratio) < 0.5 or (is_mostly_one and is_seldom_the_price))
    positive = amount[amount > 0]
    if not len(positive):
        return False
    return bool(positive.min() == 1 and positive.max() > 1 and np.median(positive) <= _USUAL_COUNT)


def _about_missing_money(found: MappedTable, products: MappedTable | None) -> Iterator[str]:
    listed = products is not None and "price" in products
    headers = [header for header in _prices(found) if not (listed and re.match(_OF_THE_ORDER, header))]
    if not headers and not listed and "cost" in found and found.is_open("cost"):
        headers = [found.header("cost")]
    if not headers:
        return
    header = headers[0]
    choices = _meanings(found, header)
    if "basket" in found:
        choices[found.option("order_total", header)] = f"{header} is what was paid for the whole order"
    choices[found.option("price")] = "the receipts do not say what was paid"
    yield found.question(f"{header} may be what was paid.{_so_may(headers[1:])}", choices)


def _so_may(others: Sequence[str]) -> str:
    return f" So may {', '.join(others)}." if others else ""


def _about_used_money(found: MappedTable, sample: MoneySample) -> Iterator[str]:
    name = "amount" if "amount" in found else "price"
    header = found.header(name)
    for_a_unit = sample.is_for_a_unit(header) if "quantity" in found else None
    if name == "price" and for_a_unit is False:
        yield found.question(f"{header} grows with the quantity, as a line's total does.", _meanings(found, header))
    elif name == "amount" and for_a_unit:
        yield found.question(f"{header} does not grow with the quantity.", _meanings(found, header))
    elif name == "amount" and sample.is_for_the_order(header):
        choices = {found.option("order_total", header): f"{header} is what was paid for the whole order"}
        yield found.question(f"{header} is the same on all lines of an order.", choices | _meanings(found, header))
    elif rivals := [rival for rival in _prices(found) if _is_rival(found, sample, rival)]:
        choices = _meanings(found, rivals[0]) | {found.option(name, header): f"{header} is right"}
        yield found.question(f"{rivals[0]} may be what was paid, and it does not agree with {header}.", choices)


def _is_rival(found: MappedTable, sample: MoneySample, header: str) -> bool:
    """Whether another column of money says something that the one in use does not account for."""
    word = bare(header)
    if re.search(_FOR_REFERENCE, word) or re.match(_OF_THE_ORDER, word):
        return False
    if "amount" in found and not re.search("net|final|actual|paid|discount", word):
        return False
    gross = net = sample.of("amount") if "amount" in found else sample.of("price") * sample.quantity
    for name in discounts.OF_A_LINE:
        net = net - discounts.taken_off(name, sample.of(name), gross, sample.quantity)
    accounted = [gross, net, sample.order_sums(net)]
    if not re.search("total|amount|value|revenue", word):
        accounted += [money / np.maximum(sample.quantity, 1e-9) for money in (gross, net)]
    return not (any(sample.equals(header, money) for money in accounted) or sample.is_for_the_order(header, least=1))


def _about_cost(found: MappedTable, sample: MoneySample, products: MappedTable | None) -> Iterator[str]:
    listed = products is not None and ("cost" in products or "profit" in products)
    if listed or "profit" in found or not found.is_open("cost", "line_cost", "profit"):
        return
    if "cost" in found:
        grows = "quantity" in found and sample.is_for_a_unit(found.header("cost")) is False
        headers = [found.header("cost")] if grows else []
    else:
        headers = _candidates(found, f"{_COST}|{_PROFIT}", f"{_NOT_THE_GOODS}|percent|pct|rate|^order")
    if not headers:
        return
    header = headers[0]
    if re.search(_PROFIT, header):
        choices = {found.option("profit", header): "it is the money that the whole line earned"}
    else:
        choices = {
            found.option("cost", header): "the shop paid that for one unit",
            found.option("line_cost", header): "the shop paid that for the whole line",
        }
    choices[found.option("cost")] = "it is something else"
    yield found.question(f"{header} may give the cost.", choices)


def _about_refunds(found: MappedTable) -> Iterator[str]:
    is_settled_by_layout = found.layout and not found.is_open("status", "event", *ORDER_SUMS)
    if is_settled_by_layout or not found.is_open("cancelled", *REFUNDS):
        return
    headers = _candidates(found, _REFUND, "(?<!vo)id$|key$|code$|no$|number$|rate|reason|policy|days|tax|ship")
    if headers:
        header = headers[0]
        choices = {
            found.option("returned", header): "it counts the line's units that came back",
            found.option("refunded", header): "it is money given back for the line",
            found.option("order_refunded", header): "it is money given back for the whole order",
            found.option("cancelled", header): "a line that has it is no sale",
            found.option("refunded"): "it is something else",
        }
        yield found.question(f"{header} may say what was given back.", choices)


def _about_listed_price(products: MappedTable) -> Iterator[str]:
    headers = [header for header in _prices(products) if not re.search("total|sales$|revenue|spen", header)]
    if "price" not in products:
        if headers:
            choices = {
                products.option("price", headers[0]): "customers pay that for one unit",
                products.option("price"): "the list has no prices",
            }
            yield products.question(f"{headers[0]} may be the price.{_so_may(headers[1:])}", choices)
        return
    used = products.header("price")
    sample = MoneySample(products, None)
    reduced = _candidates(products, f"({_REDUCED}).*price|price.*({_REDUCED})", f"{_COST}|tax|vat")
    rival = next((header for header in reduced if not agree(sample.numbers(header), sample.numbers(used))), None)
    if rival is not None:
        choices = {
            products.option("sale_price", rival): f"customers pay {rival} where it is filled in",
            products.option("price", used): f"customers pay {used}",
        }
        yield products.question(f"{rival} and {used} could each be the price.", choices)


def _about_listed_cost(products: MappedTable) -> Iterator[str]:
    headers = _candidates(products, f"{_COST}|{_PROFIT}")
    if not headers:
        return
    header = headers[0]
    if re.search(_PROFIT, header):
        choices = {
            products.option("profit", header): "it is the money that one unit earns",
            products.option("margin_rate", header): "it is the share of the price that is profit",
        }
    else:
        choices = {products.option("cost", header): "the shop pays that for one unit"}
    choices[products.option("cost")] = "it is something else"
    yield products.question(f"{header} may give the cost.", choices)

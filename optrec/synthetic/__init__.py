"""Seeded generators of synthetic instances, for examples, tests and benchmarks."""

from optrec.synthetic.knapsacks import KNAPSACK_CLASSES, knapsack
from optrec.synthetic.plans import PLANS
from optrec.synthetic.shared_plans import campaign, chain
from optrec.synthetic.shops import catalogue, shop
from optrec.synthetic.tills import receipts

__all__ = ["KNAPSACK_CLASSES", "PLANS", "campaign", "catalogue", "chain", "knapsack", "receipts", "shop"]

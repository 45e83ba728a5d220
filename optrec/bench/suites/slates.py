"""Times are for one user. optrec solves every user, and the peers a sample, each stopped at 10 s. Greedy is optrec's
own value-for-cost solver; it proves little, so the ratio is never taken to it.
"""

from collections.abc import Iterator
from dataclasses import replace

from optrec import Instance, Model
from optrec.bench import shops
from optrec.bench.peers.mip import CP_SAT, HIGHS, PULP, PYOMO
from optrec.bench.peers.peer import Peer, run_installed
from optrec.bench.records import Finding, Row
from optrec.bench.setting import Setting
from optrec.bench.tables import duration, remark

YARDSTICK = (HIGHS.name, CP_SAT.name)


def rows(setting: Setting) -> Iterator[Finding]:
    source, shop, models, built = shops.per_user(setting)
    users = setting.pick(1, 8, 100)
    yield remark(f"The {source} {shop} took {duration(built.seconds)} to build. The sample is {users}.")
    for case, model in models.items():
        row = compare(case, shop, model, users, HIGHS, CP_SAT, PULP, PYOMO)
        greedy = shops.solved(shop, model, 1, "greedy", solver="greedy")
        yield replace(row, peers=[*row.peers, replace(greedy, rival=False)])


def compare(case: str, shop: Instance, model: Model, users: int, *peers: Peer) -> Row:
    ours = shops.solved(shop, model, repeats=11)
    problems = shops.sample(shop, model, shops.spread(len(ours.answers), users))
    return Row(case, ours, run_installed(problems, 10, *peers))

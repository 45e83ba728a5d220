"""Times are for one user. optrec solves every user, and the peers a sample, each stopped at 10 s. Greedy is optrec's
own value-for-cost solver; it proves little, so the ratio is never taken to it.
"""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks import shop_cases
from benchmarks.peers.mip_peers import CP_SAT, HIGHS, PULP, PYOMO
from benchmarks.peers.peer import Peer, run_installed
from benchmarks.records import Finding, Row
from benchmarks.setting import Setting
from benchmarks.write_up import duration, remark
from optrec import Instance, Model

YARDSTICK = (HIGHS.name, CP_SAT.name)


def rows(setting: Setting) -> Iterator[Finding]:
    source, shop, models, built = shop_cases.per_user(setting)
    users = setting.pick(1, 8, 100)
    yield remark(f"The {source} {shop} took {duration(built.seconds)} to build. The sample is {users}.")
    for case, model in models.items():
        row = compare(case, shop, model, users, HIGHS, CP_SAT, PULP, PYOMO)
        greedy = shop_cases.solved(shop, model, 1, "greedy", solver="greedy")
        yield replace(row, peers=[*row.peers, replace(greedy, rival=False)])


def compare(case: str, shop: Instance, model: Model, users: int, *peers: Peer) -> Row:
    ours = shop_cases.solved(shop, model, repeats=11)
    problems = shop_cases.sample(shop, model, shop_cases.spread(len(ours.answers), users))
    return Row(case, ours, run_installed(problems, 10, *peers))

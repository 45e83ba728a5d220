"""optrec on two threads beside itself on one, on a synthetic shop with 200 candidates. Times are for one user."""

from collections.abc import Iterator

from optrec import Instance
from optrec.bench import shops
from optrec.bench.records import Row
from optrec.bench.setting import Setting, Skipped
from optrec.effort import thread_count


def rows(setting: Setting) -> Iterator[Row]:
    if thread_count() < 2:
        raise Skipped("It needs two cores.")
    users, repeats = setting.pick(60, 15_000, 100_000), setting.pick(1, 3, 5)
    shop, models = Instance(*shops.tables(users)), shops.common_models()
    for case in setting.pick(["variety"], ["variety"], ["variety", "house-rules", "win-win"]):
        two = shops.solved(shop, models[case], repeats, threads=2)
        yield Row(f"{case}, {users:,} users", two, [shops.solved(shop, models[case], repeats, "one thread")])

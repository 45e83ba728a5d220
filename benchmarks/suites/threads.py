"""optrec on two threads beside itself on one, on a synthetic shop with 200 candidates. Times are for one user."""

from collections.abc import Iterator

from benchmarks import shop_cases
from benchmarks.records import Row
from benchmarks.setting import Setting, Skipped
from optrec import Instance
from optrec.effort import thread_count


def rows(setting: Setting) -> Iterator[Row]:
    if thread_count() < 2:
        raise Skipped("It needs two cores.")
    users = setting.pick(60, 15_000, 100_000)
    repeats = setting.pick(1, 3, 5)
    shop = Instance(*shop_cases.tables(users))
    models = shop_cases.common_models()
    for case in setting.pick(["variety"], ["variety"], ["variety", "house-rules", "win-win"]):
        two = shop_cases.solved(shop, models[case], repeats, threads=2)
        yield Row(f"{case}, {users:,} users", two, [shop_cases.solved(shop, models[case], repeats, "one thread")])

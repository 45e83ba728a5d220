"""Whether solving partition by partition gives the answer that solving all at once would."""

from optrec.data.instance import Instance
from optrec.model.expression import SUMMARIES, Call, Name, Node, calls_in, is_user, names_in
from optrec.model.model import Model

_MONEY = ("price", "cost", "profit")


def splittable(instance: Instance, model: Model) -> bool:
    """True if nothing in the model looks across users, except shared limits on items."""
    if model.candidates != "scores" or not instance.score_rows:
        return False
    items, users = instance.tables["items"], instance.tables["users"]
    personal = set(instance.stored.headers if instance.stored else instance.tables["scores"].columns) - {"item"}
    not_items = personal | set(users.columns)

    def varies(name: Name, among: set[str]) -> bool:
        """Whether the name may stand for one of these columns, or be derived from one."""
        if name.table == "items" or (name.name in model.settings and not name.table):
            return False
        derived = name.name in _MONEY and name.name not in items
        return name.name in among or (derived and not among.isdisjoint(_MONEY))

    def in_catalogue(name: Name) -> bool:
        known = name.name in items or (name.name in _MONEY and sum(other in items for other in _MONEY) == 2)
        fixed = name.name in model.settings or (name.name in model.defaults and name.name not in not_items)
        return name.table in (None, "items") and (known or fixed)

    def looks_across_users(call: Call) -> bool:
        if call.operation == "scaled" or (call.operation in SUMMARIES and not call.per_user):
            return _solves(call) or not all(map(in_catalogue, names_in(call)))
        return call.operation == "total"

    def by_user(node: Node) -> bool:
        return _solves(node) or any(varies(name, not_items) for name in names_in(node))

    if any(looks_across_users(call) for expression in model.expressions() for call in calls_in(expression.tree)):
        return False
    for limit in model.limits.values():
        keys = [key.tree for key in limit.per if not is_user(key.tree)]
        bounds = [bound.tree for bound in (limit.min, limit.max) if bound]
        if not limit.per_user and any(map(by_user, keys + bounds)):
            return False
        # A floor binds every group that any user has, and a partition sees only its own users' groups.
        if limit.min is not None and any(
            varies(key, personal) if isinstance(key, Name) else by_user(key) for key in keys
        ):
            return False
    return True


def _solves(node: Node) -> bool:
    return any(call.operation == "best" for call in calls_in(node))

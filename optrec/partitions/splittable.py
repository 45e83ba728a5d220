"""Whether solving partition by partition gives the answer that solving all at once would."""

from collections.abc import Iterator

from optrec.data.instance import Instance
from optrec.model.expression import Call, Name, Node, names_in
from optrec.model.model import Model

_MONEY = ("price", "cost", "profit")


def splittable(instance: Instance, model: Model) -> bool:
    """True if nothing in the model looks across users, except shared limits on items."""
    if model.candidates != "scores" or not instance.score_rows:
        return False
    items, users = instance.tables["items"], instance.tables["users"]
    personal = set(instance.stored.headers if instance.stored else instance.tables["scores"].columns) - {"item"}

    def varies(name: Name, among: set[str]) -> bool:
        """Whether the name may stand for one of these columns, or be derived from one."""
        if name.table == "items" or (name.name in model.settings and not name.table):
            return False
        derived = name.name in _MONEY and name.name not in items
        return name.name in among or (derived and not among.isdisjoint(_MONEY))

    def in_catalogue(name: Name) -> bool:
        known = name.name in items or (name.name in _MONEY and sum(other in items for other in _MONEY) == 2)
        return name.table in (None, "items") and (known or name.name in model.settings)

    for call in (call for expression in model.expressions() for call in _calls(expression.tree)):
        if call.operation == "total" or (call.operation == "scaled" and not all(map(in_catalogue, names_in(call)))):
            return False
    for limit in model.limits.values():
        keys = [name for key in limit.per for name in key.names() if name.name != "user"]
        bounds = [name for bound in (limit.min, limit.max) if bound for name in bound.names()]
        if not limit.per_user and any(varies(name, personal | set(users.columns)) for name in keys + bounds):
            return False
        # A floor binds every group that any user has, and a partition sees only its own users' groups.
        if limit.min is not None and any(varies(name, personal) for name in keys):
            return False
    return True


def _calls(node: Node) -> Iterator[Call]:
    if isinstance(node, Call):
        yield node
        for argument in node.arguments:
            yield from _calls(argument)

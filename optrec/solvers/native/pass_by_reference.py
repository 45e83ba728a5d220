"""Lets kernels pass named tuples of arrays by reference.

Numba passes a tuple by value, seven words for each array, so a call that takes the workspace copies
hundreds of them. One pointer instead makes both compiling and calling much quicker. A kernel reads
`block.value` as it would from the tuple itself, and as plain Python it gets the tuple itself.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, models, register_model


class Reference(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.target.instance_class.__name__, ()

    def member(self, name: str) -> Any:
        kind = self.target[self.target.fields.index(name)]
        return Reference(kind) if isinstance(kind, types.BaseNamedTuple) else kind


def references_within(kind: Any) -> dict[type, Reference]:
    """The reference types for a named tuple's Numba type and for those nested in it, by class."""
    references = {kind.instance_class: Reference(kind)}
    for member in kind:
        if isinstance(member, types.BaseNamedTuple):
            references |= references_within(member)
    return references


@register_model(Reference)
class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, cgutils.voidptr_t)


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        return kind.member(name) if name in kind.target.fields else None


@lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def _read_member(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    fields = builder.bitcast(pointer, context.get_value_type(kind.target).as_pointer())
    member = cgutils.gep_inbounds(builder, fields, 0, kind.target.fields.index(name))
    if isinstance(kind.member(name), Reference):
        return builder.bitcast(member, cgutils.voidptr_t)
    # Tuples never change. Tagging the load as constant memory lets LLVM lift it out of loops.
    module = builder.module
    word = ir.IntType(64)
    tag = module.add_metadata(["tuple", module.add_metadata(["optrec"]), word(0)])
    value = builder.load(member)
    value.set_metadata("tbaa", module.add_metadata([tag, tag, word(0), word(1)]))
    return value


@intrinsic  # type: ignore[untyped-decorator]
def by_reference(_: Any, target: Any) -> Any:
    """A reference to a named tuple, which is valid until the calling function returns.

    Pass it only to a separate kernel. Code that was compiled with this store might read its constant memory first.
    """

    def store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return Reference(target)(target), store

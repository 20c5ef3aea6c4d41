"""Short vectors of single-precision numbers that stay in registers. numba has no such type of its own.

Lanes add and multiply with `+` and `*`, by other lanes or by a number. They load from flat arrays of `Floats` or
`Shorts`, and are stored in `Floats`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, overload, register_model

from alsolike.kernels.jit import operation

Lanes = Any


class _LanesType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"lanes{width}")


def _model(manager: Any, kind: _LanesType) -> Any:
    return models.PrimitiveModel(manager, kind, ir.VectorType(ir.FloatType(), kind.width))


register_model(_LanesType)(_model)


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: _LanesType) -> Any:
    """Of the lanes that start at `args[0][args[1]]`."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if context.enable_boundscheck:
        for index in (args[1], builder.add(args[1], args[1].type(kind.width - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    stored = ir.VectorType(context.get_data_type(signature.args[0].dtype), kind.width)
    return builder.bitcast(builder.gep(array.data, [args[1]]), stored.as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, kind: _LanesType) -> Any:
    if given == kind:
        return value
    number, blank = context.cast(builder, value, given, types.float32), context.get_value_type(kind)(None)
    first = builder.insert_element(blank, number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(cgutils.int32_t, kind.width)(None))


def _lane_by_lane(name: str, *given: Any) -> Any:
    """The signature and code of an LLVM instruction or function. Numbers among its operands fill every lane."""
    kind = next(each for each in given if isinstance(each, _LanesType))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [_as_lanes(context, builder, *each, kind) for each in zip(args, signature.args, strict=True)]
        if not name.startswith("llvm."):
            return getattr(builder, name)(*values)
        function = ir.FunctionType(values[0].type, [value.type for value in values])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, function, f"{name}.v{kind.width}f32"), values
        )

    return kind(*given), emit


def _loader(kind: _LanesType) -> Callable[..., Lanes]:
    def load(_: Any, array: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            stored = builder.load(_address(context, builder, signature, args, kind), align=array.dtype.bitwidth // 8)
            if array.dtype == types.uint16:
                whole = ir.VectorType(cgutils.int32_t, kind.width)
                stored = builder.shl(builder.zext(stored, whole), whole([16] * kind.width))
            return builder.bitcast(stored, context.get_value_type(kind))

        return kind(array, types.int64), emit

    return operation(load)


def _filler(kind: _LanesType) -> Callable[..., Lanes]:
    def fill(_: Any, number: Any) -> Any:
        return kind(number), lambda context, builder, _, args: _as_lanes(context, builder, args[0], number, kind)

    return operation(fill)


_KINDS = [_LanesType(width) for width in (4, 16, 64)]
load4, load16, load64 = map(_loader, _KINDS)  # (array, start)
fill4, fill16, fill64 = map(_filler, _KINDS)  # (number)


@operation
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, lanes), align=4)
        return context.get_dummy_value()

    return types.void(array, types.int64, lanes), emit


@operation
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, added by halves."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, width = args[0], lanes.width
        while width > 1:
            width //= 2
            picks = [ir.VectorType(cgutils.int32_t, width)(list(range(at, at + width))) for at in (0, width)]
            value = builder.fadd(*(builder.shuffle_vector(value, value, pick) for pick in picks))
        return builder.extract_element(value, cgutils.int32_t(0))

    return types.float32(lanes), emit


@operation
def where_above(_: Any, lanes: Any, floors: Any, kept: Any) -> Any:
    """`kept` in the lanes that are above their floors, and zero in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[2].type(None))

    return kept(lanes, floors, kept), emit


multiply_add = operation(lambda _, a, b, c: _lane_by_lane("llvm.fmuladd", a, b, c))
larger = operation(lambda _, a, b: _lane_by_lane("llvm.maxnum", a, b))
root = operation(lambda _, a: _lane_by_lane("llvm.sqrt", a))


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    emitted = operation(lambda _, a, b: _lane_by_lane(instruction, a, b))

    def choose(a: Any, b: Any) -> Any:
        return (lambda a, b: emitted(a, b)) if isinstance(a, _LanesType) or isinstance(b, _LanesType) else None

    overload(symbol, strict=False, inline="always")(choose)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

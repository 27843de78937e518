"""Sixteen numbers held as one value, so that a kernel keeps its running sums in registers.

These are LLVM's portable vectors: it picks the instructions for the CPU at hand. Each lane is
computed apart from the others, so a row gets the same bits alone or in a batch. Offsets count
elements from the start of a C-ordered array, and are not checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from core.kernels.compiler import inlined, intrinsic

WIDTH = 16


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, width: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), width)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(left, right, mask)


def _spread(builder: Any, single: Any) -> Any:
    return _shuffle(builder, single, single, [0] * WIDTH)


def _call(builder: Any, name: str, *values: Any) -> Any:
    vector = values[0].type
    suffix = f"v{WIDTH}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(vector, [vector] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    return kinds[0](*kinds), lambda _context, builder, _signature, values: emit(builder, *values)


@intrinsic
def load(_typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], WIDTH), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def broadcast(_typing: Any, array: Any, offset: Any) -> Any:
    """One element of `array` in every lane."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        single = builder.load(_address(context, builder, array, values[0], values[1], 1), align=1)
        return _spread(builder, single)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def filled(_typing: Any, like: Any, number: Any) -> Any:
    """`number` in every lane, in the precision of the array `like`."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        value = context.cast(builder, values[1], number, like.dtype)
        single = ir.Constant(ir.VectorType(value.type, 1), ir.Undefined)
        return _spread(builder, builder.insert_element(single, value, ir.IntType(32)(0)))

    return Lanes(like.dtype)(like, number), emit


@intrinsic
def store(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(
            values[2], _address(context, builder, array, values[0], values[1], WIDTH), align=1
        )

    return types.void(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def load_four_columns(_typing: Any, points: Any, rows: Any, first: Any, column: Any) -> Any:
    """Columns `column` to `column + 3` of the rows `rows[first : first + 16]`, a row a lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = context.make_array(points)(context, builder, values[0]).shape
        stride = builder.extract_value(shape, 1)
        indices = context.make_array(rows)(context, builder, values[1]).data

        def piece(lane: int) -> Any:
            row = builder.load(builder.gep(indices, [builder.add(values[2], stride.type(lane))]))
            offset = builder.add(builder.mul(row, stride), values[3])
            return builder.load(_address(context, builder, points, values[0], offset, 4), align=1)

        def joined(left: Any, right: Any) -> Any:
            return _shuffle(builder, left, right, list(range(2 * left.type.count)))

        def woven(left: Any, right: Any, pattern: list[int]) -> Any:
            picks = [group + pick for group in range(0, WIDTH, 4) for pick in pattern]
            return _shuffle(builder, left, right, picks)

        # Four 4 x 4 transposes side by side: no step crosses a 128-bit boundary.
        a, b, c, d = (
            joined(joined(piece(i), piece(i + 4)), joined(piece(i + 8), piece(i + 12)))
            for i in range(4)
        )
        columns = [
            woven(woven(a, b, half), woven(c, d, half), pair)
            for half in ([0, 16, 1, 17], [2, 18, 3, 19])
            for pair in ([0, 1, 16, 17], [2, 3, 18, 19])
        ]
        return context.make_tuple(builder, signature.return_type, columns)

    if rows.dtype != types.intp:
        return None
    return types.UniTuple(Lanes(points.dtype), 4)(points, rows, types.intp, types.intp), emit


def _arithmetic(instruction: str) -> Callable[..., Any]:
    def operation(_typing: Any, left: Any, right: Any) -> Any:
        return _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b), left, right)

    return intrinsic(operation)


add, subtract, multiply, divide = map(_arithmetic, ("fadd", "fsub", "fmul", "fdiv"))


@intrinsic
def absolute(_typing: Any, lanes: Any) -> Any:
    return _lanewise(lambda builder, a: _call(builder, "fabs", a), lanes)


@intrinsic
def add_squared_gap(_typing: Any, total: Any, left: Any, right: Any) -> Any:
    """`total + (left - right) ** 2`."""

    def emit(builder: Any, running: Any, a: Any, b: Any) -> Any:
        gap = builder.fsub(a, b)
        return _call(builder, "fmuladd", gap, gap, running)

    return _lanewise(emit, total, left, right)


@intrinsic
def root(_typing: Any, lanes: Any) -> Any:
    return _lanewise(lambda builder, a: _call(builder, "sqrt", a), lanes)


@intrinsic
def if_less(_typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, in each lane."""

    def emit(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), yes, no)

    return _lanewise(emit, left, right, then, otherwise)


@intrinsic
def bits_less(_typing: Any, left: Any, right: Any) -> Any:
    """A bit for each lane, set where `left < right`."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        flags = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(WIDTH))
        return builder.zext(flags, ir.IntType(64))

    return types.int64(left, right), emit


@inlined
def least(left: Any, right: Any) -> Any:
    return if_less(left, right, left, right)


@inlined
def greatest(left: Any, right: Any) -> Any:
    return if_less(left, right, right, left)

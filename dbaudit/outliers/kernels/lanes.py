"""Sixteen float32 values as one Numba value, so that a loop keeps its sums in SIMD registers.

LLVM lowers the vector to whatever the processor has: one AVX-512 register, two AVX2 or four NEON.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from dbaudit.runtime.jit import intrinsic

WIDTH = 16
SURE = 4096  # `tally` keeps two counts in one float: sure * SURE + possible. Exact up to 2048 values.

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _constant(value: float) -> Any:
    return ir.Constant(_VECTOR, [float(value)] * WIDTH)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_constant(0), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [0] * WIDTH))


@intrinsic
def zeros(typing: Any) -> Any:
    return _LANES(), lambda *_: _constant(0)


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """Sixteen values of a flat float32 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.load(builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer()), align=4)

    return _LANES(array, types.int64), emit


@intrinsic
def add_product(typing: Any, sums: Any, values: Any, factor: Any) -> Any:
    """`sums + values * factor`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fused = cgutils.get_or_insert_function(builder.module, shape, f"llvm.fmuladd.v{WIDTH}f32")
        return builder.call(fused, [args[1], _spread(builder, args[2]), args[0]])

    return _LANES(_LANES, _LANES, types.float32), emit


@intrinsic
def tally(typing: Any, counts: Any, values: Any, sure_below: Any, possible_below: Any) -> Any:
    """Add SURE to each lane whose value is under the first limit, and 1 to each under the second."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = args[0]
        for limit, weight in ((args[2], SURE), (args[3], 1)):
            under = builder.fcmp_ordered("<", args[1], _spread(builder, limit))
            total = builder.fadd(total, builder.select(under, _constant(weight), _constant(0)))
        return total

    return _LANES(_LANES, _LANES, types.float32, types.float32), emit


@intrinsic
def total(typing: Any, counts: Any) -> Any:
    """The sum of lanes that hold whole numbers, for which the order of addition does not matter."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        add = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fadd.v{WIDTH}f32")
        return builder.fptosi(builder.call(add, [ir.FloatType()(0), args[0]], fastmath=("fast",)), ir.IntType(64))

    return types.int64(_LANES), emit

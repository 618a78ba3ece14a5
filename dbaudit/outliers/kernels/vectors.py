"""Operations on a tile of 32 rows at once, written as LLVM vector instructions.

A tile is stored column by column, so each row has a lane. `multiply` uses the processor's own instruction for dot
products of small integers if it has one, and plain vector arithmetic if not. The results are the same everywhere.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config

from dbaudit.runtime.jit import intrinsic

TILE = 32  # rows
PROBES = 8  # that share each load of a tile
NORM, STEP, ERROR = range(3)  # what is known of a coded row: squared length, unit of its codes, distance from the row
SLACK, TINY = 2.0**-19, 1e-24  # float32 squares err by under SLACK * (sum of both norms) + TINY

_HAS = set((codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(","))
_LANES = 16 if "+avx512bw" in _HAS else 8 if "+avx2" in _HAS else 4
_SHARING = PROBES if _HAS & {"+avx512bw", "+neon"} else PROBES // 2  # as many sums as fit in the registers
_VNNI = ("+avx512vnni" if _LANES == 16 else "+avxvnni") in _HAS and _LANES > 4
FAST_BYTES = _VNNI or "+dotprod" in _HAS
BYTE_BIAS = 128 if _VNNI else 0  # added to a tile's bytes, since that instruction reads one side as unsigned

_I32, _I64, _F32, _F64 = ir.IntType(32), ir.IntType(64), ir.FloatType(), ir.DoubleType()


def _call(builder: Any, name: str, result: Any, *args: Any, **options: Any) -> Any:
    shape = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args, **options)


def _spread(builder: Any, value: Any, lanes: int = TILE) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)([0] * lanes))


def _arrays(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments, with each array as a pointer to its first value."""
    return [
        context.make_array(kind)(context, builder, arg).data if isinstance(kind, types.Array) else arg
        for kind, arg in zip(signature.args, args, strict=True)
    ]


def _address(builder: Any, data: Any, at: Any, kind: Any, lanes: int) -> Any:
    start = builder.gep(data, [_I64(at) if isinstance(at, int) else at])
    return builder.bitcast(start, ir.VectorType(kind, lanes).as_pointer())


def _load(builder: Any, data: Any, at: Any, kind: Any, lanes: int = TILE) -> Any:
    return builder.load(_address(builder, data, at, kind, lanes), align=4)


def _store(builder: Any, value: Any, data: Any, at: Any) -> None:
    builder.store(value, _address(builder, data, at, value.type.element, value.type.count), align=4)


def _mask(builder: Any, lanes: Any) -> Any:
    return builder.zext(builder.bitcast(lanes, ir.IntType(TILE)), _I64)


def _add_products(builder: Any, sums: Any, rows: Any, probe: Any, bits: int) -> Any:
    """To each 32-bit lane of `sums`, add the dot product of the integers of `bits` bits in that lane of the others."""
    parts = 32 // bits
    if _VNNI:
        name = f"llvm.x86.avx512.vpdp{'busd' if bits == 8 else 'wssd'}.{32 * _LANES}"
        return _call(builder, name, sums.type, sums, rows, probe)
    sides = [builder.bitcast(side, ir.VectorType(ir.IntType(bits), parts * _LANES)) for side in (rows, probe)]
    if bits == 8 and FAST_BYTES:
        return _call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *sides)
    if bits == 16 and _LANES > 4:
        name = "llvm.x86.avx512.pmaddw.d.512" if _LANES == 16 else "llvm.x86.avx2.pmadd.wd"
        return builder.add(sums, _call(builder, name, sums.type, *sides))
    for part in range(parts):
        picks = sums.type(list(range(part, parts * _LANES, parts)))
        wide = [builder.sext(builder.shuffle_vector(side, side, picks), sums.type) for side in sides]
        sums = builder.add(sums, builder.mul(*wide))
    return sums


def _multiplier(bits: int) -> Callable[..., Any]:
    @intrinsic
    def multiply(typing: Any, tile: Any, words: Any, picks: Any, dots: Any) -> Any:
        """Fill `dots[i, lane]` with the dot product of `words[picks[i]]` and each row of the tile, for PROBES picks."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            tile, words, picks, dots = _arrays(context, builder, signature, args)
            width = builder.extract_value(context.make_array(signature.args[1])(context, builder, args[1]).shape, 1)
            zero = ir.VectorType(_I32, _LANES)([0] * _LANES)
            for first in range(0, PROBES, _SHARING):
                slots = range(first, first + _SHARING)
                starts = {i: builder.mul(builder.load(builder.gep(picks, [_I64(i)])), width) for i in slots}
                for lane in range(0, TILE, 2 * _LANES):
                    halves = (lane, lane + _LANES)
                    sums = {(i, half): cgutils.alloca_once_value(builder, zero) for i in slots for half in halves}
                    with cgutils.for_range(builder, width) as loop:
                        column = builder.gep(tile, [builder.mul(loop.index, _I64(TILE))])
                        rows = {half: _load(builder, column, half, _I32, _LANES) for half in halves}
                        for i in slots:
                            word = builder.load(builder.gep(words, [builder.add(starts[i], loop.index)]))
                            probe = _spread(builder, word, _LANES)
                            for half in halves:
                                total = _add_products(builder, builder.load(sums[i, half]), rows[half], probe, bits)
                                builder.store(total, sums[i, half])
                    for (i, half), total in sums.items():
                        _store(builder, builder.load(total), dots, i * TILE + half)

        return types.void(tile, words, picks, dots), emit

    return multiply


multiply_bytes, multiply_shorts = _multiplier(8), _multiplier(16)


@intrinsic
def compare(
    typing: Any, dots: Any, facts: Any, bias: Any, norm: Any, step: Any, inner: Any, outer: Any, squares: Any
) -> Any:
    """Two bit masks of a tile's rows: those surely within `inner` of a coded probe, and those possibly within `outer`.

    `squares` gets the squared distances between the codes. A lane whose norm is not a number is in neither mask.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dots, facts, *scalars, squares = _arrays(context, builder, signature, args)
        bias, norm, step, inner, outer = (_spread(builder, value) for value in scalars)
        norms, steps, errors = (_load(builder, facts, fact * TILE, _F32) for fact in (NORM, STEP, ERROR))
        kind = norms.type

        def add_product(a: Any, b: Any, c: Any) -> Any:
            return _call(builder, f"llvm.fmuladd.v{TILE}f32", kind, a, b, c)

        products = builder.sitofp(builder.sub(_load(builder, dots, 0, _I32), bias), kind)
        both = builder.fadd(norms, norm)
        square = add_product(products, builder.fmul(steps, builder.fmul(step, kind([-2.0] * TILE))), both)
        _store(builder, square, squares, 0)
        slack = add_product(both, kind([SLACK] * TILE), kind([TINY] * TILE))
        least, most = builder.fsub(inner, errors), builder.fadd(outer, errors)
        signed = builder.fmul(least, _call(builder, f"llvm.fabs.v{TILE}f32", kind, least))
        sure = builder.fcmp_ordered("<", builder.fadd(square, slack), signed)
        possible = builder.fcmp_ordered("<=", square, add_product(most, most, slack))
        return context.make_tuple(builder, signature.return_type, [_mask(builder, sure), _mask(builder, possible)])

    return types.UniTuple(types.int64, 2)(dots, facts, types.int32, *[types.float32] * 4, squares), emit


@intrinsic
def measure(typing: Any, tile: Any, probe: Any, limit: Any, squares: Any) -> Any:
    """Fill `squares` by the definition for a tile of plain values, and give the bit mask of those at most `limit`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tile, probe, limit, squares = _arrays(context, builder, signature, args)
        kind, stored = ir.VectorType(_F64, TILE), context.get_data_type(signature.args[0].dtype)
        sums = cgutils.alloca_once_value(builder, kind([0.0] * TILE))
        with cgutils.for_range(
            builder, context.make_array(signature.args[1])(context, builder, args[1]).nitems
        ) as loop:
            values = _load(builder, tile, builder.mul(loop.index, _I64(TILE)), stored)
            value = builder.fpext(builder.load(builder.gep(probe, [loop.index])), _F64)
            gaps = builder.fsub(builder.fpext(values, kind), _spread(builder, value))
            builder.store(builder.fadd(builder.load(sums), builder.fmul(gaps, gaps)), sums)
        _store(builder, builder.load(sums), squares, 0)
        return _mask(builder, builder.fcmp_ordered("<=", builder.load(sums), _spread(builder, limit)))

    return types.int64(tile, probe, types.float64, squares), emit


@intrinsic
def ones(typing: Any, mask: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest(typing: Any, mask: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def add_freely(typing: Any, total: Any, term: Any) -> Any:
    """A sum that LLVM may take in any order, and so across lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=("reassoc", "nsz"))

    return types.float64(types.float64, types.float64), emit


@intrinsic
def greater(typing: Any, one: Any, other: Any) -> Any:
    """The greater of two numbers, in a form that LLVM can take across lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.maxnum.f64", _F64, *args, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), emit


@intrinsic
def add_shared(typing: Any, counts: Any, at: Any, amount: Any) -> Any:
    """`counts[at] += amount`, while other threads may do the same."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counts, at, amount = _arrays(context, builder, signature, args)
        builder.atomic_rmw("add", builder.gep(counts, [at]), amount, "monotonic")

    return types.void(counts, types.int64, types.int64), emit


@intrinsic
def borrowed(typing: Any, arrays: Any) -> Any:
    """A kernel's argument, an array or a tuple with arrays, whose slices are then not counted as references.

    Python keeps an argument alive. Threads that count references to one array wait for each other at every slice.
    """

    def unowned(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            parts = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
            return context.make_tuple(builder, kind, [unowned(context, builder, *part) for part in parts])
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        return value

    return arrays(arrays), lambda context, builder, signature, args: unowned(context, builder, arrays, args[0])

"""Eight float32 lanes as one value inside a kernel.

LLVM's own vectoriser spends most of a short row, such as 48 numbers, in set-up and remainders. With rows padded
to whole lanes, these operations leave it nothing to guess. They compile for any processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import models, register_model

intrinsic: Any = _intrinsic  # callers leave out each function's first argument, the typing context

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = ("contract",)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


def _picks(lanes: list[int]) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """The lanes at a flat position of a contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return _lanes(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), values[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, _picks([0] * LANES))

    return _lanes(types.float32), generate


@intrinsic
def times(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fmul(*values)

    return _lanes(_lanes, _lanes), generate


@intrinsic
def plus(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(*values)

    return _lanes(_lanes, _lanes), generate


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left · right + addend"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(builder.fmul(*values[:2], flags=_FLAGS), values[2], flags=_FLAGS)

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, width = values[0], LANES
        while width > 1:
            width //= 2
            halves = (_picks(list(range(start, start + width))) for start in (0, width))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
        return builder.extract_element(vector, cgutils.int32_t(0))

    return types.float32(_lanes), generate


@intrinsic
def totals(_: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> Any:
    """The total of each argument, in its own lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        within_halves = ([0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15])
        across_halves = ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])
        for picks in (within_halves, within_halves, across_halves):
            values = [
                builder.fadd(*(builder.shuffle_vector(left, right, _picks(lanes)) for lanes in picks))
                for left, right in zip(values[::2], values[1::2], strict=True)
            ]
        return values[0]

    return _lanes(*[_lanes] * LANES), generate

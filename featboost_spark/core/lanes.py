"""Arithmetic on sixteen floats at once, which numba does not find by itself in sparse loops."""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# Sixteen float32 values fill one cache line.
LANES = 16


def zero_lanes(count: int) -> np.ndarray:
    """float32[count, LANES] of zeros, with each row in a cache line of its own."""
    spare = np.zeros((count + 1) * LANES, np.float32)
    start = -spare.ctypes.data % (4 * LANES) // 4
    return spare[start : start + count * LANES].reshape(count, LANES)


_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_PARTIAL_SUMS = 4  # So that no addition waits for the one before it.


class _Code:
    """Writes the LLVM instructions of an intrinsic. Arguments are named by their position."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder, self.values = builder, values
        self._data = {
            at: context.make_array(kind)(context, builder, values[at]).data
            for at, kind in enumerate(signature.args)
            if isinstance(kind, types.Array)
        }

    def item(self, array: int, at: Any) -> Any:
        return self.builder.load(self.builder.gep(self._data[array], [at]))

    def items(self, array: int, at: Any, kind: Any) -> Any:
        first = self.builder.gep(self._data[array], [at])
        return self.builder.load(self.builder.bitcast(first, kind.as_pointer()), align=1, typ=kind)

    def row(self, array: int, at: Any) -> Any:
        return self.builder.load(self._address(array, at), align=4, typ=_VECTOR)

    def set_row(self, array: int, at: Any, lanes: Any) -> None:
        self.builder.store(lanes, self._address(array, at), align=4)

    def plus_scaled(self, total: Any, scale: Any, lanes: Any) -> Any:
        first = self.builder.insert_element(_VECTOR(ir.Undefined), scale, ir.IntType(32)(0))
        everywhere = ir.VectorType(ir.IntType(32), LANES)(None)
        spread = self.builder.shuffle_vector(first, first, everywhere)
        return self.builder.fadd(total, self.builder.fmul(spread, lanes))

    def _address(self, array: int, at: Any) -> Any:
        return self.builder.gep(self.builder.bitcast(self._data[array], _VECTOR.as_pointer()), [at])


def _add_scaled(_: Any, target: Any, to: Any, source: Any, at: Any, scale: Any) -> Any:
    """In compiled code: target[to] += scale * source[at], for C-ordered float32[:, LANES]."""

    def generate(*arguments: Any) -> None:
        code = _Code(*arguments)
        _, to, _, at, scale = code.values
        code.set_row(0, to, code.plus_scaled(code.row(0, to), scale, code.row(2, at)))

    return types.void(target, types.intp, source, types.intp, types.float32), generate


def _multiply_row(_: Any, target: Any, source: Any, columns: Any, values: Any, *span: Any) -> Any:
    """In compiled code: target[0] = the sum of values[at] * source[columns[at]], over a range."""

    def generate(*arguments: Any) -> None:
        code = _Code(*arguments)
        builder, (first, last) = code.builder, cgutils.unpack_tuple(code.builder, code.values[4])
        sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in range(_PARTIAL_SUMS)]

        def add(part: int, at: Any) -> None:
            lanes = code.row(1, code.item(2, at))
            builder.store(
                code.plus_scaled(builder.load(sums[part]), code.item(3, at), lanes), sums[part]
            )

        step = first.type(_PARTIAL_SUMS)
        rest = builder.sub(last, builder.urem(builder.sub(last, first), step))
        with cgutils.for_range_slice(builder, first, rest, step) as (start, _):
            for part in range(_PARTIAL_SUMS):
                add(part, builder.add(start, first.type(part)))
        for part in range(_PARTIAL_SUMS - 1):
            at = builder.add(rest, first.type(part))
            with builder.if_then(builder.icmp_signed("<", at, last)):
                add(part, at)
        code.set_row(0, first.type(0), reduce(builder.fadd, map(builder.load, sums)))

    return types.void(target, source, columns, values, types.StarArgTuple(span)), generate


def _add_row(_: Any, target: Any, source: Any, columns: Any, values: Any, *span: Any) -> Any:
    """In compiled code: target[columns[at]] += values[at] * source[0], over a range."""

    def generate(*arguments: Any) -> None:
        code = _Code(*arguments)
        first, last = cgutils.unpack_tuple(code.builder, code.values[4])
        lanes = code.row(1, first.type(0))
        with cgutils.for_range_slice(code.builder, first, last, first.type(1)) as (at, _):
            column = code.item(2, at)
            code.set_row(0, column, code.plus_scaled(code.row(0, column), code.item(3, at), lanes))

    return types.void(target, source, columns, values, types.StarArgTuple(span)), generate


def _eight_bytes(_: Any, data: Any, at: Any) -> Any:
    """In compiled code: data[at : at + 8] as a uint64, in the machine's byte order."""

    def generate(*arguments: Any) -> Any:
        code = _Code(*arguments)
        return code.items(0, code.values[1], ir.IntType(64))

    return types.uint64(data, types.intp), generate


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    """In compiled code: start to load the cache line that holds array.flat[at]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer())
        integer = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, integer, integer, integer])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, integer(0), integer(3), integer(1)])  # Read, keep, data.

    return types.void(array, types.intp), generate


eight_bytes: Any = intrinsic(_eight_bytes)
prefetch: Any = intrinsic(_prefetch)
add_scaled: Any = intrinsic(_add_scaled)
multiply_row: Any = intrinsic(_multiply_row)
add_row: Any = intrinsic(_add_row)

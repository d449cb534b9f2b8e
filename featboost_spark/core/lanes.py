"""Arithmetic on sixteen floats at once, which numba does not find by itself in sparse loops."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

# Sixteen float32 values fill one cache line.
LANES = 16


def zero_lanes(count: int) -> np.ndarray:
    """float32[count, LANES] of zeros, with each row in a cache line of its own."""
    spare = np.zeros((count + 1) * LANES, np.float32)
    start = -spare.ctypes.data % (4 * LANES) // 4
    return spare[start : start + count * LANES].reshape(count, LANES)


def _add_scaled(_: Any, target: Any, to: Any, source: Any, at: Any, scale: Any) -> Any:
    """In compiled code: target[to] += scale * source[at], for C-ordered float32[:, LANES]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)

        def row(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            return builder.gep(
                builder.bitcast(array.data, vector.as_pointer()), [values[argument + 1]]
            )

        first = builder.insert_element(vector(ir.Undefined), values[4], ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        product = builder.fmul(spread, builder.load(row(2), align=4, typ=vector))
        total = builder.fadd(builder.load(row(0), align=4, typ=vector), product)
        builder.store(total, row(0), align=4)

    return types.void(target, types.intp, source, types.intp, types.float32), generate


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


prefetch: Any = intrinsic(_prefetch)
add_scaled: Any = intrinsic(_add_scaled)

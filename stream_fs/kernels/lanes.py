"""A vector instruction that numba cannot be relied on to find. LLVM fits it to any processor."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from stream_fs.kernels.arrays import Levels

LANES = 64


def zeroed(rows: int, width: int) -> Levels:
    """Counters that begin on a cache line, as adding to one that straddles two is much slower."""
    block = np.zeros(rows * width + LANES, np.uint8)
    return block[-block.ctypes.data % LANES :][: rows * width].reshape(rows, width)


def _add_equal(_: Any, counts: Any, at: Any, cells: Any, first: Any, level: Any) -> Any:
    """`counts[at : at + LANES] += cells[first : first + LANES] == level`, on bytes, as if flat."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.IntType(8), LANES)

        def address(array: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, args[array]).data
            return builder.bitcast(builder.gep(data, [args[array + 1]]), vector.as_pointer())

        zero, blank = ir.IntType(32)(0), ir.Constant(vector, ir.Undefined)
        one = builder.insert_element(blank, builder.trunc(args[4], ir.IntType(8)), zero)
        every = builder.shuffle_vector(
            one, blank, ir.Constant(ir.VectorType(zero.type, LANES), None)
        )
        equal = builder.icmp_unsigned("==", builder.load(address(2), align=1), every)
        total = builder.add(builder.load(address(0), align=1), builder.zext(equal, vector))
        builder.store(total, address(0), align=1)

    return types.void(counts, types.uint64, cells, types.uint64, types.int64), generate


add_equal: Any = intrinsic(_add_equal)

"""The operations on lanes that annealing needs beside arithmetic."""

# mypy: allow-untyped-decorators
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic


@intrinsic
def look_up(typing: Any, table: Any, places: Any) -> Any:
    """`table[place]` in each lane, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entries = context.make_array(table)(context, builder, arguments[0]).data
        found = context.get_value_type(signature.return_type)(None)
        for lane in map(ir.IntType(32), range(found.type.count)):
            place = builder.zext(builder.extract_element(arguments[1], lane), ir.IntType(64))
            found = builder.insert_element(found, builder.load(builder.gep(entries, [place])), lane)
        return found

    return type(places)(table.dtype)(table, places), emit


@intrinsic
def like(typing: Any, array: Any, values: Any) -> Any:
    """Whole `values` in the type of `array`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        widen = builder.sext if values.dtype.signed else builder.zext
        convert = builder.trunc if array.dtype.bitwidth < values.dtype.bitwidth else widen
        return convert(arguments[1], context.get_value_type(signature.return_type))

    return type(values)(array.dtype)(array, values), emit


@intrinsic
def any_lane(typing: Any, values: Any) -> Any:
    """Whether some lane is not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        flags = builder.icmp_signed("!=", vector, vector.type(None))
        mask = builder.bitcast(flags, ir.IntType(vector.type.count))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(values), emit

"""Fixed-width vectors for compiled code, which LLVM maps onto whatever SIMD the machine has.

Lanes never mix and nothing is reassociated or fused, so every machine computes the same bits.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# An intrinsic's Python body runs at compile time on types, and its callers pass values.
_primitive: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))  # type: ignore[no-untyped-call]


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


@_primitive
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """`count` elements of a contiguous array, from a flat offset. Bounds are not checked."""
    vector = Vector(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointee = context.get_value_type(vector)
        return builder.load(_address(context, builder, signature, args, pointee), align=1)

    return vector(array, types.intp, count), emit


@_primitive
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=1)

    return (types.void(array, types.intp, vector), emit) if array.dtype == vector.dtype else None


@_primitive
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")  # type: ignore[no-untyped-call]
        builder.call(call, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), emit


@_primitive
def splat(_: Any, value: Any, dtype: Any, count: Any) -> Any:
    """`value` in every lane."""
    vector = Vector(dtype.instance_type, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = context.get_value_type(vector)(None)
        first = builder.insert_element(blank, args[0], ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), vector.count)(None)
        return builder.shuffle_vector(first, blank, zeros)

    return vector(vector.dtype, dtype, count), emit


@_primitive
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Lanes of non-negative integers as another type."""
    result = Vector(dtype.instance_type, vector.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(result.dtype, types.Float):
            cast = builder.sitofp if vector.dtype.signed else builder.uitofp
        else:
            cast = builder.zext if result.dtype.bitwidth > vector.dtype.bitwidth else builder.trunc
        return cast(args[0], context.get_value_type(result))

    return result(vector, dtype), emit


@_primitive
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another width."""
    element = dtype.instance_type
    result = Vector(element, vector.count * vector.dtype.bitwidth // element.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(vector, dtype), emit


@_primitive
def any_set(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = ir.IntType(vector.count)
        bits = builder.bitcast(builder.icmp_unsigned("!=", args[0], args[0].type(None)), mask)
        return builder.icmp_unsigned("!=", bits, mask(0))

    return types.boolean(vector), emit


@_primitive
def exceeds(_: Any, left: Any, right: Any) -> Any:
    """1 in each lane where the left float is the greater, and 0 elsewhere."""
    result = Vector(types.uint8, left.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.fcmp_ordered(">", *args), context.get_value_type(result))

    return result(left, right), emit


def _lanewise(symbol: Any, on_integers: Any, on_floats: Any = None) -> None:
    @_primitive
    def apply(_: Any, left: Any, right: Any) -> Any:
        instruction = on_floats if isinstance(left.dtype, types.Float) else on_integers
        return left(left, right), lambda context, builder, _, args: instruction(builder, *args)

    def choose(left: Any, right: Any) -> Any:
        if not isinstance(left, Vector):
            return None
        if left == right:
            return lambda left, right: apply(left, right)
        if not isinstance(right, types.Number):
            return None
        dtype, count = left.dtype, left.count
        return lambda left, right: apply(left, splat(right, dtype, count))

    overload(symbol, strict=False)(choose)


def _one_where(comparison: str) -> Any:
    """A comparison of signed lanes gives 1 or 0 in each, of the same type."""
    return lambda builder, a, b: builder.zext(builder.icmp_signed(comparison, a, b), a.type)


_lanewise(operator.add, ir.IRBuilder.add, ir.IRBuilder.fadd)
_lanewise(operator.iadd, ir.IRBuilder.add, ir.IRBuilder.fadd)
_lanewise(operator.mul, ir.IRBuilder.mul, ir.IRBuilder.fmul)
_lanewise(operator.truediv, None, ir.IRBuilder.fdiv)
_lanewise(operator.xor, ir.IRBuilder.xor)
_lanewise(operator.lshift, ir.IRBuilder.shl)
_lanewise(operator.rshift, ir.IRBuilder.lshr)
_lanewise(operator.gt, _one_where(">"))
_lanewise(operator.eq, _one_where("=="))

"""Short float32 vectors for Numba, which LLVM maps to the processor's SIMD registers.

Numba's own loops sum a row of unknown width through memory; these keep it in registers.
Offsets count elements from the start of a C-contiguous array, and are not checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

Lanes = Any
"""In annotations: a vector, which exists only in compiled code."""

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic
"""Its functions take a typing context first, which callers leave out."""

_FLOAT, _BIT, _INT, _LONG = ir.FloatType(), ir.IntType(1), ir.IntType(32), ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        self.llvm = ir.VectorType(_FLOAT, count)
        super().__init__(f"Lanes{count}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, kind.llvm)  # type: ignore[no-untyped-call]


class _Emitter:
    """Writes the LLVM instructions of one intrinsic. Arguments are named by position."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.ir, self.kinds, self.values = context, builder, signature.args, values

    def scalar(self, position: int, kind: Any) -> Any:
        return self.context.cast(self.ir, self.values[position], self.kinds[position], kind)

    def splat(self, value: Any, count: int) -> Any:
        empty = ir.VectorType(value.type, count)(ir.Undefined)
        first = self.ir.insert_element(empty, value, _INT(0))
        return self.ir.shuffle_vector(first, empty, ir.VectorType(_INT, count)(None))

    def vector(self, position: int, count: int) -> Any:
        if isinstance(self.kinds[position], _LanesType):
            return self.values[position]
        return self.splat(self.scalar(position, types.float32), count)

    def address(self, array: int, offset: int, pointee: Any) -> Any:
        data = self.context.make_array(self.kinds[array])(self.context, self.ir, self.values[array])
        element = self.ir.gep(data.data, [self.scalar(offset, types.int64)])
        return self.ir.bitcast(element, pointee.as_pointer())

    def first_lanes(self, position: int, count: int) -> Any:
        wanted = self.splat(self.scalar(position, types.int32), count)
        return self.ir.icmp_signed("<", _counting(count), wanted)

    def call(self, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.ir.module, kind, name)
        return self.ir.call(function, arguments, **options)


def _counting(count: int) -> Any:
    return ir.VectorType(_INT, count)([_INT(lane) for lane in range(count)])


def _emit(signature: Any, write: Callable[[_Emitter], Any]) -> Any:
    return signature, lambda *state: write(_Emitter(*state))


def _zeros(count: int) -> Any:
    kind = _LanesType(count)
    return intrinsic(lambda typing: _emit(kind(), lambda code: kind.llvm(None)))


def _arithmetic(instruction: str) -> Any:
    def define(typing: Any, left: Any, right: Any) -> Any:
        def write(code: _Emitter) -> Any:
            operands = code.values[0], code.vector(1, left.count)
            return getattr(code.ir, instruction)(*operands, flags=["contract"])

        return _emit(left(left, right), write)

    return intrinsic(define)


zeros4, zeros8, zeros16, zeros32, zeros64 = map(_zeros, (4, 8, 16, 32, 64))
# The second operand is a vector or a scalar.
add, subtract, multiply = _arithmetic("fadd"), _arithmetic("fsub"), _arithmetic("fmul")
divide = _arithmetic("fdiv")


@intrinsic
def larger(typing: Any, left: Any, right: Any) -> Any:
    """The larger in each lane; NaN if `left` is."""

    def write(code: _Emitter) -> Any:
        operands = code.values[0], code.vector(1, left.count)
        return code.ir.select(code.ir.fcmp_unordered(">", *operands), *operands)

    return _emit(left(left, right), write)


@intrinsic
def load(typing: Any, like: Any, array: Any, offset: Any, count: Any) -> Any:
    """A vector of `like`'s length: up to `count` elements, then zeros."""

    def write(code: _Emitter) -> Any:
        source, mask = code.address(1, 2, like.llvm), code.first_lanes(3, like.count)
        name = f"llvm.masked.load.v{like.count}f32.p0"
        return code.call(name, like.llvm, source, _INT(4), mask, like.llvm(None))

    return _emit(like(like, array, offset, count), write)


@intrinsic
def store(typing: Any, value: Any, array: Any, offset: Any, count: Any) -> Any:
    """Write up to `count` lanes."""

    def write(code: _Emitter) -> Any:
        target, mask = code.address(1, 2, value.llvm), code.first_lanes(3, value.count)
        name = f"llvm.masked.store.v{value.count}f32.p0"
        is_whole = code.ir.icmp_signed(">=", code.scalar(3, types.int64), _LONG(value.count))
        # On AMD processors a masked store is many times slower, even with every lane set.
        with code.ir.if_else(is_whole, likely=True) as (whole, partial):
            with whole:
                code.ir.store(code.values[0], target, align=4)
            with partial:
                code.call(name, ir.VoidType(), code.values[0], target, _INT(4), mask)

    return _emit(types.none(value, array, offset, count), write)


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into the cache. An offset out of bounds does no harm."""

    def write(code: _Emitter) -> Any:
        address = code.address(0, 1, ir.IntType(8))
        code.call("llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return _emit(types.none(array, offset), write)


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def write(code: _Emitter) -> Any:
        name = f"llvm.vector.reduce.fadd.v{value.count}f32"
        return code.call(name, _FLOAT, _FLOAT(-0.0), code.values[0], fastmath=["reassoc"])

    return _emit(types.float32(value), write)


@intrinsic
def positive_bits(typing: Any, value: Any) -> Any:
    """A bit for each of 32 lanes that is above zero, or NaN, which must not vanish."""

    def write(code: _Emitter) -> Any:
        above = code.ir.fcmp_unordered(">", code.values[0], value.llvm(None))
        return code.ir.zext(code.ir.bitcast(above, _INT), _LONG)

    return _emit(types.int64(value), write)


@intrinsic
def only(typing: Any, value: Any, bits: Any) -> Any:
    """32 lanes, zero where their bit is not set."""

    def write(code: _Emitter) -> Any:
        mask = code.ir.bitcast(code.scalar(1, types.uint32), ir.VectorType(_BIT, 32))
        return code.ir.select(mask, code.values[0], value.llvm(None))

    return _emit(value(value, bits), write)


@intrinsic
def kept_bits(typing: Any, seed: Any, position: Any, cut: Any) -> Any:
    """Dropout's verdict on 32 positions from `position`: each is dropped with odds cut / 2³².

    It is a hash of seed and position, so a backward pass or another thread finds the same mask.
    """

    def write(code: _Emitter) -> Any:
        def mixed(state: Any, shift: int, factor: int) -> Any:
            state = code.ir.xor(state, code.ir.lshr(state, code.splat(_INT(shift), 32)))
            return code.ir.mul(state, code.splat(_INT(factor), 32))

        high = code.ir.trunc(code.ir.lshr(code.scalar(0, types.int64), _LONG(32)), _INT)
        start = code.ir.add(code.scalar(0, types.uint32), code.scalar(1, types.uint32))
        # The multipliers are those of MurmurHash3's finaliser.
        state = mixed(code.ir.add(code.splat(start, 32), _counting(32)), 16, 0x85EBCA6B)
        state = mixed(code.ir.xor(state, code.splat(high, 32)), 13, 0xC2B2AE35)
        kept = code.ir.icmp_unsigned(">=", state, code.splat(code.scalar(2, types.uint32), 32))
        return code.ir.zext(code.ir.bitcast(kept, _INT), _LONG)

    return _emit(types.int64(seed, position, cut), write)


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit. There must be one."""
    return _emit(bits(bits), lambda code: code.ir.cttz(code.values[0], _BIT(1)))

"""Running statistics of four series at once, in double precision and in vector registers.

A tally is `SIZE` doubles: `LANES` for each of `SLOTS`. Offsets count elements and are not checked.
Numba's cache does not notice a change to this file: delete `__pycache__` after one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils

from steadygraph.models.kernels.lanes import intrinsic

SLOTS = ("count", "total", "mean", "lowest", "highest", "spread", "last", "first", "squares")
"""Keeping one of them keeps those before it too."""
LANES = 4
SIZE = LANES * len(SLOTS)

_VECTOR, _INT, _LONG = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32), ir.IntType(64)


def _all(value: float) -> Any:
    return _VECTOR([value] * LANES)


class _Tally:
    """Writes the LLVM instructions for the tally at argument 1 of the array in argument 0."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.ir, self._context, self._kinds, self._values = builder, context, signature.args, values

    def number(self, argument: int) -> Any:
        value, kind = self._values[argument], self._kinds[argument]
        return self._context.cast(self.ir, value, kind, types.int64)

    def element(self, array: int, offset: Any) -> Any:
        made = self._context.make_array(self._kinds[array])
        return self.ir.gep(made(self._context, self.ir, self._values[array]).data, [offset])

    def keeps(self, argument: int, slot: str) -> Any:
        wanted = self.ir.icmp_signed(">=", self.number(argument), _LONG(SLOTS.index(slot)))
        return self.ir.if_then(wanted)

    def __getitem__(self, slot: str) -> Any:
        return self.ir.load(self._address(slot), align=8)

    def __setitem__(self, slot: str, value: Any) -> None:
        self.ir.store(value, self._address(slot), align=8)

    def where(self, left: Any, comparison: str, right: Any, chosen: Any, other: Any) -> Any:
        return self.ir.select(self.ir.fcmp_ordered(comparison, left, right), chosen, other)

    def _address(self, slot: str) -> Any:
        offset = self.ir.add(self.number(1), _LONG(LANES * SLOTS.index(slot)))
        return self.ir.bitcast(self.element(0, offset), _VECTOR.as_pointer())


def _emit(write: Callable[[_Tally], None], *arguments: Any) -> Any:
    return types.none(*arguments), lambda *state: write(_Tally(*state))


@intrinsic
def clear(typing: Any, state: Any, at: Any) -> Any:
    def write(tally: _Tally) -> None:
        tally["count"] = tally["total"] = tally["squares"] = _all(0.0)
        tally["lowest"], tally["highest"] = _all(np.inf), _all(-np.inf)

    return _emit(write, state, at)


@intrinsic
def add(
    typing: Any, state: Any, at: Any, most: Any, values: Any, row: Any, series: Any, first: Any
) -> Any:
    """Adds `values[row + series[first + lane]]` to the slots up to `most`, unless it is NaN."""

    def write(tally: _Tally) -> None:
        code, singles = tally.ir, ir.VectorType(ir.FloatType(), LANES)(ir.Undefined)
        for lane in range(LANES):
            column = code.load(tally.element(5, code.add(tally.number(6), _LONG(lane))))
            single = code.load(tally.element(3, code.add(tally.number(4), column)))
            singles = code.insert_element(singles, single, _INT(lane))
        value, count, zero = code.fpext(singles, _VECTOR), tally["count"], _all(0.0)
        known = code.fcmp_ordered("ord", value, value)
        tally["total"] = code.fadd(tally["total"], code.select(known, value, zero))
        tally["count"] = code.fadd(count, code.select(known, _all(1.0), zero))
        with tally.keeps(2, "lowest"):
            for slot, comparison in (("lowest", "<"), ("highest", ">")):
                held = tally[slot]
                tally[slot] = tally.where(value, comparison, held, value, held)
        with tally.keeps(2, "spread"):
            tally["first"] = origin = tally.where(count, ">", zero, tally["first"], value)
            gap = code.fsub(value, origin)
            square = code.select(known, code.fmul(gap, gap), zero)
            tally["squares"] = code.fadd(tally["squares"], square)
            tally["last"] = code.select(known, value, tally["last"])

    return _emit(write, state, at, most, values, row, series, first)


@intrinsic
def settle(typing: Any, state: Any, at: Any, most: Any) -> Any:
    """Works out the mean and the spread. More may be added afterwards."""

    def write(tally: _Tally) -> None:
        code, count, zero = tally.ir, tally["count"], _all(0.0)
        tally["mean"] = mean = code.fdiv(tally["total"], count)
        with tally.keeps(2, "spread"):
            shift = code.fsub(mean, tally["first"])
            variance = code.fsub(code.fdiv(tally["squares"], count), code.fmul(shift, shift))
            kind = ir.FunctionType(_VECTOR, [_VECTOR])
            root = cgutils.get_or_insert_function(code.module, kind, f"llvm.sqrt.v{LANES}f64")
            spread = code.call(root, [tally.where(variance, "<", zero, zero, variance)])
            tally["spread"] = tally.where(count, ">", _all(1.0), spread, _all(np.nan))

    return _emit(write, state, at, most)

"""A number type for kernels that holds `LANES` float32 values and computes on all at once.

A recurrent layer's matrices are too small for BLAS, and loops over them too short for LLVM to
vectorise. So each lane runs a different train through the same arithmetic. LLVM maps the type
onto whatever vector registers the processor has.

In a kernel, `rows_of(array)` views a C-contiguous float32 array of shape (..., LANES) as a flat
run of such numbers, which is indexed and offset like a C pointer, with no bounds check. They
take + - * /, `min` and `max`, with each other or with a plain number.

numba's cache does not notice an edit here: touch `cells.py` after one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Two AVX2 registers, so that four sums at a time keep both multipliers busy.
LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
# A packed structure may lie at any address. A bare vector would need 64-byte alignment.
_UNALIGNED = ir.LiteralStructType([_VECTOR], packed=True)


class _LanesType(types.Type):  # type: ignore[misc]
    """The type, as numba's inference knows it."""


_LANES = _LanesType("float32_lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _UNALIGNED))


def _view_as(element: Any) -> Any:
    def view(typing_context: Any, array: Any) -> Any:
        if array.dtype != types.float32 or array.layout != "C":
            return None

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(array)(context, builder, arguments[0]).data
            return builder.bitcast(data, context.get_value_type(signature.return_type))

        return types.CPointer(element)(array), generate

    return intrinsic(view)


rows_of = _view_as(_LANES)
# Unlike an array, a pointer goes from function to function with no reference counting.
numbers_of = _view_as(types.float32)


def _offset_type(pointer: Any, offset: Any) -> Any:
    ours = pointer in (types.CPointer(_LANES), types.CPointer(types.float32))
    return pointer if ours and offset == types.intp else None


type_callable(operator.add)(lambda context: _offset_type)
lower_builtin(operator.add, types.CPointer, types.intp)(
    lambda context, builder, signature, arguments: builder.gep(arguments[0], arguments[1:])
)


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return builder.extract_value(value, 0)
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return _LANES if _LANES in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        result = emit(builder, *(_vector(context, builder, *pair) for pair in pairs))
        return builder.insert_value(_UNALIGNED(ir.Undefined), result, 0)

    type_callable(function)(lambda context: result_type)
    for kinds in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
        lower_builtin(function, *kinds)(generate)


_FUSE = ("contract",)
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.iadd, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))

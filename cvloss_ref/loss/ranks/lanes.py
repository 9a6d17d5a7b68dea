"""Vectors of eight numbers as a type for Numba, which does not vectorise the CPU kernel by itself.

They are LLVM's portable vectors, so each processor gets the instructions that it has. Arithmetic and comparisons
work lane by lane, and a plain number beside a vector stands for eight copies. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

untyped_intrinsic: Any = (
    intrinsic  # callers leave out the first parameter, which Numba's annotations do not say
)
LANES = 8
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    """Eight numbers of one type."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), LANES))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """`value`, a vector or a plain number, as a vector."""
    if kind == lanes:
        return value
    empty = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, lanes.dtype), _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, LANES)(None))


def _shared(*kinds: Any) -> Lanes | None:
    """The one type of vector among these, if there is one."""
    found = {kind for kind in kinds if isinstance(kind, Lanes)}
    return found.pop() if len(found) == 1 else None


def _define(function: Callable[..., Any], of_floats: str, of_integers: str) -> None:
    """Give an operator on vectors its instructions. One that is a symbol is a comparison."""
    compares = not of_integers.isidentifier()

    @type_callable(function)
    def result(_: Any) -> Any:
        return lambda left, right: (
            _shared(left, right) and (Lanes(types.boolean) if compares else _shared(left, right))
        )

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _shared(*signature.args)
        assert lanes is not None
        both = [
            _spread(context, builder, *pair, lanes) for pair in zip(arguments, signature.args, strict=True)
        ]
        floats = isinstance(lanes.dtype, types.Float)
        if compares:
            return (
                builder.fcmp_ordered(of_floats, *both) if floats else builder.icmp_signed(of_integers, *both)
            )
        return getattr(builder, of_floats if floats else of_integers)(*both)

    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *kinds)(emit)


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), f"f{_name}", _name)
    _define(getattr(operator, f"i{_name}"), f"f{_name}", _name)
for _name, _symbol in {"lt": "<", "gt": ">", "eq": "=="}.items():
    _define(getattr(operator, _name), _symbol, _symbol)
for _name, _instruction in {
    "and_": "and_",
    "or_": "or_",
    "xor": "xor",
    "lshift": "shl",
    "rshift": "lshr",
}.items():
    _define(getattr(operator, _name), "", _instruction)  # >> fills with zeros
_define(operator.truediv, "fdiv", "sdiv")


@untyped_intrinsic
def pointer(_: Any, address: Any, like: Any) -> Any:
    """An address as a pointer to what `like` is: a vector, a number, or a NumPy type."""
    result = types.CPointer(like.dtype if isinstance(like, types.NumberClass) else like)
    return result(types.int64, like), lambda context, builder, _, arguments: builder.inttoptr(
        arguments[0], context.get_value_type(result)
    )


def _convert(context: Any, builder: Any, vector: Any, old: Any, new: Any) -> Any:
    if old == new:
        return vector
    if isinstance(old, types.Float):
        convert = {types.float64: builder.fpext, types.float32: builder.fptrunc}.get(new, builder.fptosi)
    elif isinstance(new, types.Float):
        convert = builder.sitofp if getattr(old, "signed", False) else builder.uitofp
    else:
        convert = builder.zext
    return convert(vector, ir.VectorType(context.get_value_type(new), vector.type.count))


@untyped_intrinsic
def cast(_: Any, value: Any, like: Any) -> Any:
    """A number or a vector as a vector of the type of `like`."""
    result = Lanes(getattr(like, "dtype", like))

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        if isinstance(value, Lanes):
            return _convert(context, builder, arguments[0], value.dtype, result.dtype)
        return _spread(context, builder, arguments[0], value, result)

    return result(value, like), emit


@untyped_intrinsic
def bits(_: Any, value: Any) -> Any:
    """The bits of eight float64 values, as integers."""
    result = Lanes(types.int64)
    return result(value), lambda context, builder, _, arguments: builder.bitcast(
        arguments[0], context.get_value_type(result)
    )


@untyped_intrinsic
def where(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """Lane by lane, `chosen` or `other`. At least one of them is a vector."""
    result = _shared(chosen, other)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        assert result is not None
        both = (_spread(context, builder, arguments[i], signature.args[i], result) for i in (1, 2))
        return builder.select(arguments[0], *both)

    return result and (result(condition, chosen, other), emit)


@untyped_intrinsic
def anywhere(_: Any, condition: Any) -> Any:
    """Whether it holds in some lane."""
    word = ir.IntType(LANES)
    return types.boolean(condition), lambda _, builder, __, arguments: builder.icmp_unsigned(
        "!=", builder.bitcast(arguments[0], word), word(0)
    )


@untyped_intrinsic
def is_double(_: Any, number: Any) -> Any:
    """Whether a number is a float64. It is a constant, so a branch on it costs nothing."""
    return types.boolean(number), lambda *_: ir.IntType(1)(int(number == types.float64))


@untyped_intrinsic
def lane_numbers(_: Any) -> Any:
    """0 to 7."""
    result = Lanes(types.int64)
    return result(), lambda context, *_: context.get_value_type(result)(list(range(LANES)))


def _places(builder: Any, values: Any, start: Any, offsets: Any) -> list[Any]:
    first = builder.gep(values, [start])
    return [builder.gep(first, [builder.extract_element(offsets, _INDEX(lane))]) for lane in range(LANES)]


@untyped_intrinsic
def gather(_: Any, values: Any, start: Any, offsets: Any) -> Any:
    """`values[start + offsets]`, one load a lane. A processor's own gather is often slower."""
    result = Lanes(values.dtype)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        found = context.get_value_type(result)(ir.Undefined)
        for lane, place in enumerate(_places(builder, *arguments)):
            found = builder.insert_element(found, builder.load(place), _INDEX(lane))
        return found

    return result(values, types.int64, offsets), emit


@untyped_intrinsic
def scatter(_: Any, values: Any, start: Any, offsets: Any, new: Any) -> Any:
    """`values[start + offsets] = new`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        for lane, place in enumerate(_places(builder, *arguments[:3])):
            builder.store(builder.extract_element(arguments[3], _INDEX(lane)), place)

    return types.void(values, types.int64, offsets, Lanes(values.dtype)), emit


def _shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(picks))(list(picks)))


def _transpose(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose the 4 × 4 block in each half of four vectors."""
    halves = [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]
    low, high = ([_shuffle(builder, vectors[i], vectors[i + 1], picks) for i in (0, 2)] for picks in halves)
    halves = [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]
    return [_shuffle(builder, pair[0], pair[1], picks) for pair in (low, high) for picks in halves]


@untyped_intrinsic
def gather_four(_: Any, values: Any, start: Any, offsets: Any, rows: Any, row: Any) -> Any:
    """Fill four rows from `row` on, as `gather` from four successive starts would, and in the rows' type."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        four = ir.VectorType(context.get_value_type(values.dtype), 4)
        places = [builder.bitcast(place, four.as_pointer()) for place in _places(builder, *arguments[:3])]
        loaded = [builder.load(place, align=1, typ=four) for place in places]
        joined = [_shuffle(builder, loaded[i], loaded[i + 4], range(LANES)) for i in range(4)]
        joined = [_convert(context, builder, vector, values.dtype, rows.dtype.dtype) for vector in joined]
        first = builder.gep(arguments[3], [arguments[4]])
        for index, vector in enumerate(_transpose(builder, joined)):
            builder.store(vector, builder.gep(first, [_INDEX(index)]))

    return types.void(values, types.int64, offsets, rows, types.int64), emit


@untyped_intrinsic
def scatter_four(_: Any, values: Any, start: Any, offsets: Any, rows: Any, row: Any) -> Any:
    """The reverse of `gather_four`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        first = builder.gep(arguments[3], [arguments[4]])
        joined = _transpose(builder, [builder.load(builder.gep(first, [_INDEX(i)])) for i in range(4)])
        for lane, place in enumerate(_places(builder, *arguments[:3])):
            half = _shuffle(builder, joined[lane % 4], joined[lane % 4], range(lane & 4, (lane & 4) + 4))
            builder.store(half, builder.bitcast(place, half.type.as_pointer()), align=1)

    return types.void(values, types.int64, offsets, rows, types.int64), emit

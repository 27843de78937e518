"""Immutable data that is nothing but JSON and arrays, and the options that callers send."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar, cast

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from core.arrays import Array, Floats, Labels
from core.errors import InvalidError, quoted, suggestion

Kind = TypeVar("Kind", bound=BaseModel)


class Plain(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def changed(self, **parts: Any) -> Self:
        """A copy with other parts, unchecked. `model_copy` would keep what this one has cached."""
        own = {name: getattr(self, name) for name in self.__pydantic_fields__}
        return cast(Self, self.model_construct(**own | parts))


def _array_of(dtype: type) -> PlainValidator:
    def restore(value: Any, info: ValidationInfo) -> Array:
        if info.context is not None:
            # Each is taken once and as it is, so that a small file cannot ask for much memory.
            value = info.context.pop(value, None) if isinstance(value, str) else None
            require(value is not None, "an array is missing")
            require(value.dtype.type is dtype and value.ndim, "an array is of another kind")
        array: Array = np.require(value, dtype, ["C", "W", "A"])
        require(not np.isnan(array).any(), "an array holds NaN")
        return array

    return PlainValidator(restore)


def _set_aside(array: Array, info: SerializationInfo) -> str:
    arrays: Any = info.context
    name = f"a{len(arrays)}"
    arrays[name] = array
    return name


StoredFloats = Annotated[Floats, _array_of(np.float64), PlainSerializer(_set_aside)]
StoredSingles = Annotated[Array, _array_of(np.float32), PlainSerializer(_set_aside)]
StoredInts = Annotated[Labels, _array_of(np.int32), PlainSerializer(_set_aside)]


def take_apart(data: Plain) -> tuple[str, dict[str, Array]]:
    """JSON text in which each array is a name, and the arrays by those names."""
    arrays: dict[str, Array] = {}
    text = data.model_dump_json(context=arrays)
    # pydantic may write a member of a union twice, and keep the second.
    named = set(re.findall(r'"(a\d+)"', text))
    return text, {name: array for name, array in arrays.items() if name in named}


def put_together(kind: type[Kind], text: str, arrays: Mapping[str, Array]) -> Kind:
    return kind.model_validate_json(text, context=dict(arrays))


def require(holds: object, otherwise: str) -> None:
    """Check a stored shape or index. Kernels check neither."""
    if not holds:
        raise ValueError(otherwise)


class Options(BaseModel):
    """Settings from a caller. An unknown name is refused with the nearest known one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, given: Any) -> Any:
        known = cls.__pydantic_fields__
        for name in given if isinstance(given, dict) else ():
            if name not in known:
                hint = suggestion(name, known) if known else "It takes none."
                raise InvalidError("unknown_option", f"Unknown option {quoted(name)}. {hint}")
        return given


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _refuse_flag(value: Any) -> Any:
    require(not isinstance(value, bool), "Input should be a number")
    return value


def _digits_as_int(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 10 else value


DigitsAsInt = BeforeValidator(_digits_as_int)
OneOrMore = BeforeValidator(_as_list)
Whole = Annotated[int, BeforeValidator(_refuse_flag)]
Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Names = Annotated[list[Name], OneOrMore]


def parse_options(kind: type[Kind], given: Mapping[str, Any], prefix: str = "") -> Kind:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InvalidError("invalid_option", _explain(error, given, prefix)) from None


def _explain(error: ValidationError, given: Any, prefix: str) -> str:
    """Describe the most specific fault. A union reports one for each of its members."""
    faults = [(_path(fault["loc"], given), fault) for fault in error.errors(include_url=False)]
    path, fault = max(faults, key=lambda found: len(found[0]))
    if fault["type"] == "missing":
        return (
            f"The option {quoted(prefix + '.'.join([*path, str(fault['loc'][-1])]))} is required."
        )
    demands = dict.fromkeys(
        other["msg"].removeprefix("Value error, ").split(", unable to")[0]
        for other_path, other in faults
        if other_path == path
    )
    wanted = " or ".join(demands).replace("or Input should", "or").replace("Input ", "It ")
    if not path:
        return f"{wanted}."
    return (
        f"The option {quoted(prefix + '.'.join(path))} cannot be {quoted(fault['input'])}. "
        f"{wanted}."
    )


def _path(location: tuple[int | str, ...], given: Any) -> list[str]:
    """The steps of `location` that are the caller's own keys, not names of union members."""
    path = []
    for step in location:
        if isinstance(given, dict) and step in given:
            given = given[step]
            path.append(str(step))
    return path

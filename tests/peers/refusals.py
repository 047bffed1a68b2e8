"""How a stand-in checks a request, and refuses it."""

from typing import Any


class Refusal(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def require(condition: Any, message: str, status: int = 400) -> None:
    if not condition:
        raise Refusal(message, status)


def check_shape(value: Any, shape: Any, where: str) -> None:
    """A set holds the allowed values, a list the shape of its items, and "?" marks an optional field."""
    match shape:
        case dict():
            check_shape(value, dict, where)
            fields = {name.rstrip("?"): inner for name, inner in shape.items()}
            for name in shape:
                require(name.endswith("?") or name in value, f"{where}.{name}: field required")
            for name, field in value.items():
                require(name in fields, f"{where}.{name}: extra inputs are not permitted")
                check_shape(field, fields[name], f"{where}.{name}")
        case [inner] if isinstance(shape, list):
            check_shape(value, list, where)
            for item in value:
                check_shape(item, inner, f"{where}[]")
        case set():
            require(value in list(shape), f"{where}: must be one of {sorted(shape)}")
        case _:
            require(type(value) in (shape if isinstance(shape, tuple) else [shape]), f"{where}: wrong type")

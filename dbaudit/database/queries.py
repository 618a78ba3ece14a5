"""Names and values as SQL text."""


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A value as SQL text. Macros that build queries need constants, which bound parameters are not."""
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, float):
        return f"'{float(value)!r}'::DOUBLE"
    if value is None or isinstance(value, int):
        return "NULL" if value is None else str(value)
    return "'" + str(value).replace("'", "''") + "'"


def call(macro: str, *args: object, **named: object) -> str:
    """The query that runs a table macro."""
    arguments = [*map(literal, args), *(f"{quote(name)} := {literal(value)}" for name, value in named.items())]
    return f"FROM {macro}({', '.join(arguments)})"

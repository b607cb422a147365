"""Rows of measurements as a Markdown table."""

from collections.abc import Iterable, Sequence
from typing import Any

Row = dict[str, Any]


def header(columns: Sequence[str]) -> str:
    return f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|"


def line(row: Row, columns: Iterable[str]) -> str:
    return f"| {' | '.join(_cell(row.get(name)) for name in columns)} |"


def table(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return "\n".join([header(columns), *(line(row, columns) for row in rows)]) if rows else ""


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "**no**"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value).replace("|", "/")

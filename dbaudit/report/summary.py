"""What functions return that is no table: figures with names."""

from typing import Any, Self

from dbaudit.report.wording import fact_lines


class Summary(dict[str, Any]):
    """A dict that is ready for JSON. Its keys are also attributes, and each kind of summary declares the main ones."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"this {type(self).__name__} has no {name!r}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def copy(self) -> Self:
        return type(self)(self)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self})

    def __repr__(self) -> str:
        return "\n".join([type(self).__name__, *(f"  {line}" for line in fact_lines(self))])

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        from dbaudit.report import pages

        return pages.fragment(type(self).__name__, self)


class JobSummary(Summary):
    """What is known of any job. `outsource` adds `folder` and `reused`, and `jobs.show` adds `verdicts`."""

    job: str | None  # its name, or None in a dry run
    task: str
    created: str | None  # in UTC
    snapshot: str | None  # "ledger", "none", "pruned", or a folder
    folder: str | None
    reused: bool
    verdicts: list[dict[str, Any]]

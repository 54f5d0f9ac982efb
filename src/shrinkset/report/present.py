"""What results ask of this package. Each part loads on first use, for a quick start."""

from importlib import import_module
from os import PathLike
from types import ModuleType

from shrinkset.api.result import Result


def account(name: str) -> ModuleType:
    return import_module(f"shrinkset.report.accounts.{name}")


def text(result: Result) -> str:
    from shrinkset.report.text import summary_text

    return summary_text(result.summary())


def html(result: Result) -> str:
    from shrinkset.report.html import summary_html

    return summary_html(result.summary())


def save(
    result: Result,
    path: str | PathLike[str],
    overwrite: bool,
    title: str | None,
    label: str | None,
) -> None:
    from shrinkset.report.document import Document
    from shrinkset.report.save import save_result

    save_result(Document(result, title=title, label=label), path, overwrite)

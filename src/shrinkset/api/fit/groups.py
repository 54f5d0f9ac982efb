"""What `fit` returns for groups."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

from shrinkset.api.fit.result import FitResult
from shrinkset.api.groups import Groups
from shrinkset.api.result import reports

MOST_CHECKED = 50
"""A test of fit costs more than the fits, so of many groups only some get one."""
CHECKED_ROWS = 500_000


class GroupCheck(NamedTuple):
    any_fits: bool
    level: float
    choices: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class FitGroups(Groups[FitResult]):
    """One `FitResult` for each group."""

    def __post_init__(self) -> None:
        if self._kept is not None:
            _ = self._checks  # Now, so that printing a summary never has to fit again.

    @staticmethod
    def _prepare(result: FitResult) -> None:
        """Nothing ahead of time: the confidence set costs more than the fits."""

    @staticmethod
    def _headline(result: FitResult) -> Mapping[str, object]:
        line: dict[str, object] = {"best": result.best}
        several = sum(len(asked.given) for asked, _ in result._answered) > 1
        for asked, table in result._answered:
            for j, name in enumerate(asked.headings):
                line[name] = table["best"][j]
                for end in ("lower", "upper"):
                    if asked.side in ("both", end):
                        line[f"{name}_" * several + end] = table[end][j]
        return line | {"admissible": ", ".join(result.admissible)}

    def _notes_within(self) -> list[str]:
        return [*reports().account("fit_groups").notes(self), *super()._notes_within()]

    @cached_property
    def _checks(self) -> dict[object, GroupCheck]:
        """Whether the families fit, and what whole numbers were taken to be."""
        labels = list(self)
        step = max(len(labels) / MOST_CHECKED, self._inputs.rows.count / CHECKED_ROWS)
        checked = {k: self[k] for k in labels[:: ceil(step)]}

        return {
            k: GroupCheck(own.any_fits, own.level, own._told("choices"))
            for k, own in checked.items()
        }

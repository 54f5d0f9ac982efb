"""What `fit` returns for groups."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from shrinkset.api.fit.result import FitResult
from shrinkset.api.groups import NAMED_GROUPS, Groups
from shrinkset.api.sets import listed

MOST_CHECKED = 50
"""A test of fit costs more than the fits, so of many groups only some get one."""
CHECKED_ROWS = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class FitGroups(Groups[FitResult]):
    """One `FitResult` for each group."""

    def __post_init__(self) -> None:
        if self._kept is not None:
            _ = self._checks  # Now, so that printing a summary never has to fit again.

    @staticmethod
    def _prepare(result: FitResult) -> None:
        """Only what was asked for: the confidence set costs more than the fits."""
        _ = result._quantiles

    @staticmethod
    def _headline(result: FitResult) -> Mapping[str, object]:
        line: dict[str, object] = {"best": result.best}
        if asked := result._quantiles:
            line |= {
                f"q{q:.15g}": v for q, v in zip(asked["q"], asked["best"], strict=True)
            }
        return line | {"admissible": ", ".join(result.admissible)}

    def _notes_within(self) -> list[str]:
        return [*self._checks, *super()._notes_within()]

    @cached_property
    def _checks(self) -> list[str]:
        """Whether the families fit, and what whole numbers were taken to be."""
        labels = list(self)
        step = max(len(labels) / MOST_CHECKED, self._inputs.rows.count / CHECKED_ROWS)
        checked = {k: self[k] for k in labels[:: ceil(step)]}

        def among(chosen: list[object]) -> str:
            names = [str(label) for label in chosen[:NAMED_GROUPS]]
            names += ["others"] * (len(chosen) > NAMED_GROUPS)
            some = " that were checked" if len(checked) < len(labels) else ""
            return f"{len(chosen)} of {len(checked)} groups{some} ({listed(names)})"

        notes = []
        if bad := [k for k, result in checked.items() if not result.any_fits]:
            notes.append(
                f"No family fits in {among(bad)}: there the best is only the least "
                "bad, and its quantiles may be wrong. By chance alone, this happens "
                f"in about {100 * (1 - checked[bad[0]].level):.2g}% of groups."
            )
        guesses: dict[str, list[object]] = {}
        for label, result in checked.items():
            for note in result._kind_notes:
                guesses.setdefault(note, []).append(label)
        return notes + [f"In {among(own)}: {note}" for note, own in guesses.items()]

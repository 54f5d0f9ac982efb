"""A fit in words: for a reader who is no statistician, and for a paper."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from shrinkset.result import Summary
from shrinkset.selection.scoreboard import Settings

if TYPE_CHECKING:
    from shrinkset.selection.result import FitResult


def describe_params(params: Mapping[str, float], digits: int = 10) -> str:
    return "; ".join(f"{name}={value:.{digits}g}" for name, value in params.items())


def summarise(result: FitResult, shared: Summary, levels: tuple[float, ...]) -> Summary:
    return shared


def describe_fitting(result: FitResult, settings: Settings) -> str:
    return ""

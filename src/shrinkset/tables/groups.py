"""One job repeated for each group of rows."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from shrinkset.arrays import Ints
from shrinkset.errors import InputError, ShrinksetWarning
from shrinkset.options import suggest
from shrinkset.plain import plain
from shrinkset.report.progress import progress
from shrinkset.result import Columns, Result, Summary
from shrinkset.tables.columns import Inputs, Labels
from shrinkset.tables.stack import free_name, row_count, stack
from shrinkset.tables.workers import check_workers, run_tasks

R = TypeVar("R", bound=Result)
Job: TypeAlias = Callable[[Sequence[Inputs]], Sequence[R | InputError]]

CHUNK_ROWS = 65_536
CHUNK_GROUPS = 1_024
FEWEST_CHUNK_ROWS = 4_096
WANTED_CHUNKS = 16
LARGEST_SIZE_RATIO = 2
"""Jobs pad a chunk's groups to one size, so this bounds the wasted work."""
NAMED_GROUPS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Groups(Result, Mapping[Any, R]):
    """One result for each group, by label. Rows without a label are group `None`."""

    inputs: Inputs
    results: Mapping[Any, R]
    failed: Mapping[Any, str]
    """Why each group that has no result failed."""
    positions: Mapping[Any, Ints]
    """The input rows of every group, failed or not, in the order of the labels."""
    backend: str | None = None

    def __getitem__(self, label: Any) -> R:
        if label in self.results:
            return self.results[label]
        if label in self.failed:
            raise KeyError(f"Group {label!r} failed. {self.failed[label]}")
        known = [other for other in self.results if isinstance(other, str)]
        raise KeyError(f"There is no group {label!r}.{suggest(str(label), known)}")

    def __contains__(self, label: object) -> bool:
        return label in self.results

    def __iter__(self) -> Iterator[Any]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def by(self) -> str:
        """The name of the column that holds the labels."""
        return self.inputs.labels["by"].name

    @staticmethod
    def prepare(result: Any) -> None:
        """Compute what the result keeps on first use, while still in the worker."""
        result.columns()

    @staticmethod
    def headline(result: Any) -> Mapping[str, object]:
        """A few single values that stand for one group in the summary."""
        return {}

    @property
    def notes(self) -> tuple[str, ...]:
        notes = list(self.inputs.notes)
        unlabelled = self.inputs.labels["by"].codes < 0
        if unlabelled.any():
            notes.append(
                f"Column {self.by!r} is empty in "
                f"{self.inputs.rows.describe(unlabelled)}. Rows without a label "
                "were treated as one more group."
            )
        if self.failed:
            notes.append(_describe_failures(self.failed, len(self.positions)))
        return tuple(notes)

    def overview(self) -> Columns:
        """One row for each group: its size, its headline, and why it failed."""
        headlines = {label: self.headline(r) for label, r in self.results.items()}
        rows = [headlines.get(label, {}) for label in self.positions]
        table: Columns = {"rows": np.array([len(p) for p in self.positions.values()])}
        for name in dict.fromkeys(name for row in rows for name in row):
            table[name] = _as_column([row.get(name) for row in rows])
        if self.failed:
            table["failed"] = _as_column([self.failed.get(k) for k in self.positions])
        return self._labelled(table, 1)

    def summary(self) -> Summary:
        title = f"Results for {len(self.positions):,} groups by {self.by}"
        if len(self.positions) == 1:
            title = f"Results for the one group by {self.by}"
        paragraph = "Each group was analysed on its own rows alone."
        return Summary(title, (paragraph,), self.overview(), self.notes)

    def columns(self) -> Columns:
        return self.collect(lambda result: result.columns())

    def collect(self, table_of: Callable[[R], Columns]) -> Columns:
        """One table from each result, end to end, with the label in front.

        A group that failed, or whose table raises `InputError`, has one row,
        with the reason as its `note`.
        """
        tables: list[Columns] = []
        for label in self.positions:
            reason = self.failed.get(label)
            if reason is None:
                try:
                    tables.append(table_of(self.results[label]))
                except InputError as error:
                    reason = str(error)
            if reason is not None:
                tables.append({"note": np.array([reason], dtype=object)})
        # The order of the columns comes from a group that did not fail.
        widest = max(tables, key=len)
        table = stack([{name: part[:0] for name, part in widest.items()}, *tables])
        return self._labelled(table, [row_count(part) for part in tables])

    def _labelled(self, table: Columns, counts: int | list[int]) -> Columns:
        first_rows = [rows[0] for rows in self.positions.values()]
        codes = self.inputs.labels["by"].codes[first_rows]
        return self.with_labels(table, np.repeat(codes, counts))

    def with_labels(self, table: Columns, codes: Ints) -> Columns:
        """The table behind one column for each column of `by`, from rows' codes."""
        labels: Columns = {}
        for name, levels in self.inputs.labels["by"].parts:
            if (codes < 0).any():
                levels = np.array([*_as_labels(levels), None], dtype=object)
            labels[free_name(name, [*labels, *table])] = levels[codes]
        return labels | table

    def to_dict(self) -> dict[str, Any]:
        return self.gather_dicts(lambda result: result.to_dict())

    def gather_dicts(self, dict_of: Callable[[R], dict[str, Any]]) -> dict[str, Any]:
        """One dict from each result, with the failures and notes."""
        return {
            "by": self.by,
            "groups": [
                {"group": plain(label), **dict_of(result)}
                for label, result in self.results.items()
            ],
            "failed": [
                {"group": plain(label), "reason": reason}
                for label, reason in self.failed.items()
            ],
            "notes": list(self.notes),
        }

    def method(self) -> str:
        label, first = next(iter(self.results.items()))
        if not (method := first.method()):
            return ""
        return (
            f"Each of the {len(self.positions):,} groups defined by {self.by} was "
            f"analysed separately, in the same way as group {label}: {method}"
        )


def run_job(
    job: Job[R],
    inputs: Inputs,
    *,
    n_jobs: int | None = None,
    scheduler: Any = None,
    groups: type[Groups[Any]] = Groups,
) -> R | Groups[R]:
    """Run a job on all rows, or on each group if `inputs` has the label 'by'.

    The job takes groups of similar size and answers with a result or an
    `InputError` for each. Chunks depend on the data alone, so the answer is
    the same in one process, on many cores and on a cluster.
    """
    check_workers(n_jobs, scheduler)
    if "by" not in inputs.labels:
        if scheduler is not None:
            raise InputError(
                "A scheduler shares out groups, but there are none. "
                "Give by, or leave out scheduler."
            )
        (answer,) = job([inputs])
        if isinstance(answer, InputError):
            raise answer
        return answer

    positions = _find_groups(inputs.labels["by"])
    labels, members = list(positions), list(positions.values())
    sizes = np.array([len(rows) for rows in members])
    chunks = _plan_chunks(sizes)
    others = {role: value for role, value in inputs.labels.items() if role != "by"}
    shared = replace(inputs, labels=others, notes=())

    def make(i: int) -> Callable[[], list[R | str]]:
        rows = shared.take(np.concatenate([members[g] for g in chunks[i]]))
        return partial(_run_chunk, job, groups.prepare, rows, sizes[chunks[i]])

    answers: list[Any] = [None] * len(labels)
    costs = [int(sizes[chunk].sum()) for chunk in chunks]
    with progress(f"Fitting {len(labels):,} groups", sum(costs)) as advance:
        for i, found in run_tasks(make, costs, n_jobs, scheduler):
            for g, one in zip(chunks[i].tolist(), found, strict=True):
                answers[g] = one
            advance(costs[i])

    pairs = list(zip(labels, answers, strict=True))
    results = {label: a for label, a in pairs if not isinstance(a, str)}
    failed = {label: a for label, a in pairs if isinstance(a, str)}
    if failed:
        message = _describe_failures(failed, len(labels))
        if not results:
            raise InputError(message)
        warnings.warn(message, ShrinksetWarning, stacklevel=3)
    return groups(inputs, results, failed, positions, inputs.backend)


def _find_groups(by: Labels) -> dict[Hashable, Ints]:
    if not len(by.codes):
        raise InputError("There are no rows to group. Check the data.")
    codes = np.where(by.codes < 0, len(by.levels), by.codes)
    order = np.argsort(codes, kind="stable")
    order.flags.writeable = False
    ends = np.bincount(codes, minlength=len(by.levels) + 1).cumsum().tolist()
    levels = _as_labels(by.levels)
    return {
        label: order[start:end]
        for label, start, end in zip([*levels, None], [0, *ends], ends, strict=False)
        if end > start
    }


def _as_labels(levels: NDArray[Any]) -> list[Any]:
    # As plain values, times in nanoseconds would turn into integers.
    return list(levels if levels.dtype.kind in "mM" else levels.tolist())


def _plan_chunks(sizes: Ints) -> list[Ints]:
    """Groups of similar size, in chunks that are small enough to share out."""
    order = np.argsort(sizes, kind="stable")
    ordered = sizes[order]
    ends = ordered.cumsum()
    most_rows = np.clip(ends[-1] // WANTED_CHUNKS, FEWEST_CHUNK_ROWS, CHUNK_ROWS)
    chunks, start = [], 0
    while start < len(order):
        alike = ordered.searchsorted(LARGEST_SIZE_RATIO * ordered[start], "right")
        full = ends.searchsorted(ends[start] - ordered[start] + most_rows, "right")
        stop = max(min(int(alike), int(full), start + CHUNK_GROUPS), start + 1)
        chunks.append(order[start:stop])
        start = stop
    return chunks


def _run_chunk(
    job: Job[R], prepare: Callable[[R], None], rows: Inputs, sizes: Ints
) -> list[R | str]:
    indexes = np.split(np.arange(rows.rows.count), sizes.cumsum()[:-1])
    answers = _isolate_failures(job, [rows.take(index) for index in indexes])
    for i, answer in enumerate(answers):
        if not isinstance(answer, str):
            try:
                prepare(answer)
            except Exception as error:
                answers[i] = _reason(error)
    return answers


def _isolate_failures(job: Job[R], batch: list[Inputs]) -> list[R | str]:
    """Halve a batch that raises until the groups to blame stand alone."""
    try:
        return [_reason(a) if isinstance(a, InputError) else a for a in job(batch)]
    except Exception as error:
        if len(batch) == 1:
            return [_reason(error)]
    half = len(batch) // 2
    return _isolate_failures(job, batch[:half]) + _isolate_failures(job, batch[half:])


def _reason(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"The computation failed ({type(error).__name__}: {error})."


def _describe_failures(failed: Mapping[Any, str], total: int) -> str:
    first: dict[str, Any] = {}
    for label, reason in failed.items():
        first.setdefault(reason, label)
        if len(first) == NAMED_GROUPS:
            break
    lead = (
        "Every group"
        if len(failed) == total
        else f"{len(failed):,} of {total:,} groups"
    )
    reasons = (f"Group {label!r}: {reason}" for reason, label in first.items())
    return f"{lead} failed. {' '.join(reasons)}"


def _as_column(values: list[Any]) -> NDArray[Any]:
    """Numbers as a numeric array, with NaN for None; anything else as objects."""
    kinds = set(map(type, values))
    if kinds <= {int, float, np.float64, np.int64} or kinds == {bool}:
        return np.array(values)
    if kinds <= {int, float, np.float64, type(None)}:
        return np.array(values, dtype=float)
    return np.fromiter(values, dtype=object, count=len(values))

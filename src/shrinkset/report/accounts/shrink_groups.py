"""What is said of a table whose groups were each shrunk on their own."""

from collections import Counter, defaultdict
from dataclasses import replace

from shrinkset.api.groups import NAMED_GROUPS
from shrinkset.api.result import Summary
from shrinkset.api.shrink.groups import FAILED, ShrinkGroups, prior_notes, unidentified
from shrinkset.report.accounts import groups as any_groups
from shrinkset.report.accounts.groups import method, notes
from shrinkset.report.accounts.shrink import describe_rows, plot
from shrinkset.report.finding import finding

__all__ = ["method", "notes", "notes_within", "plot", "summary", "warning"]


def summary(groups: ShrinkGroups) -> Summary:
    return replace(any_groups.summary(groups), finding=finding(groups))


def warning(groups: ShrinkGroups) -> str:
    reasons = groups._answers(unidentified)
    left = [label for label, reason in reasons.items() if reason]
    return (
        f"In {len(left):,} of {len(groups.positions):,} groups nothing was shrunk, "
        "and units keep their own estimates and intervals. "
        f"In group {left[0]!r}, {reasons[left[0]]}."
    )


def notes_within(groups: ShrinkGroups) -> list[str]:
    found, of_rows = [*filter(None, [groups._warning])], groups.row_notes
    special = (
        (note, of_rows == note)
        for note, _ in Counter(filter(None, of_rows)).most_common()
        if not note.startswith(FAILED)
    )
    found += describe_rows(groups._rows, special)
    labels = defaultdict(list)
    for label, own in groups._answers(prior_notes).items():
        for note in own:
            labels[note].append(label)
    commonest = sorted(labels.items(), key=lambda item: -len(item[1]))
    for note, (first, *others) in commonest[:NAMED_GROUPS]:
        more = f" and {len(others):,} more" if others else ""
        found.append(f"Group {first!r}{more}: {note}")
    if commonest[NAMED_GROUPS:]:
        found.append("Further notes on single groups are in their results, or JSON.")
    return found

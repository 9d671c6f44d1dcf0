"""How members end."""

from collections.abc import Iterable

import numpy as np

from . import _native
from ._warnings import warn

WORDS = np.array([word for word, _ in _native.statuses()], dtype=object)
IS_FAILURE = np.array([is_failure for _, is_failure in _native.statuses()])


def named_counts(counts: Iterable[int]) -> dict[str, int]:
    """Each status that some member has, with how many do. `counts` is in the order of `WORDS`."""
    return {word: int(count) for word, count in zip(WORDS, counts, strict=False) if count}


def describe_failures(counts: dict[str, int]) -> str | None:
    failed = {word: counts[word] for word in WORDS[IS_FAILURE] if word in counts}
    each = ", ".join(f"{count:,} {word}" for word, count in failed.items())
    return f"{sum(failed.values()):,} of {sum(counts.values()):,} members failed: {each}" if failed else None


def warn_of_failures(counts: dict[str, int]) -> None:
    if message := describe_failures(counts):
        warn(message)

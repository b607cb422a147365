"""Which of the sheet's columns the settings `compare`, `adjust` and `subject` name."""

import difflib
from collections.abc import Collection
from typing import Any

from readvec.common.errors import ReadvecError, some_of
from readvec.common.settings import Settings
from readvec.planning.blanks import marks_blanks
from readvec.samples.columns import MISSING, NAMES_INDIVIDUALS
from readvec.samples.sample import Sample

# readvec measures these, and tests them beside the sheet's columns.
MEASURED = ("read_depth", "read_length")
_FEWEST_SUBJECTS = 4  # fewer values may as well be groups, such as kinds of animal


def chosen_columns(settings: Settings, samples: Collection[Sample]) -> dict[str, Any]:
    titles = list(dict.fromkeys(title for sample in samples for title in sample.metadata))
    subjects, adjust = (
        _named("subject", settings.subject, titles),
        _named("adjust", settings.adjust, [*titles, *MEASURED]),
    )
    if len(subjects) > 1:
        raise ReadvecError("setting 'subject' must name one column")
    if set(subjects) & set(adjust):
        raise ReadvecError(f"'subject' allows for {subjects[0]} already; take it out of 'adjust'")
    is_auto = isinstance(settings.compare, str) and settings.compare.lower() == "auto"
    compare = [] if is_auto else _named("compare", settings.compare, [*titles, *MEASURED])
    subjects = subjects or _evident_subjects([t for t in titles if t not in compare + adjust], samples)
    if is_auto:
        compare = [title for title in titles if not marks_blanks(title) and title not in subjects]
    return {"compare": compare, "adjust": adjust, "subject": next(iter(subjects), None)}


def _evident_subjects(titles: list[str], samples: Collection[Sample]) -> list[str]:
    """A column such as `patient` whose values repeat. Taken as independent, repeats make groups differ."""
    counts = {}
    for title in filter(NAMES_INDIVIDUALS.fullmatch, titles):
        cells = (sample.metadata.get(title, "") for sample in samples)
        known = [cell for cell in cells if cell.casefold() not in MISSING]
        if _FEWEST_SUBJECTS <= len(set(known)) < len(known):
            counts[title] = len(known), len(set(known))
    return sorted(counts, key=counts.__getitem__)[-1:]


def _named(setting: str, value: str | list[str] | None, titles: list[str]) -> list[str]:
    """`--config` may give a list as one text, such as group,age."""
    if isinstance(value, str):
        value = [value] if value in titles else [part.strip("[]'\" ") for part in value.split(",")]
    by_fold, found = {title.casefold(): title for title in titles}, []
    for name in filter(None, value or ()):
        if name not in titles and name.casefold() not in by_fold:
            close = difflib.get_close_matches(name, titles, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"it has {some_of(titles, 20) or 'none'}"
            raise ReadvecError(
                f"setting '{setting}' names '{name}', which is no metadata column of the sheet; {hint}"
            )
        found.append(name if name in titles else by_fold[name.casefold()])
    return list(dict.fromkeys(found))

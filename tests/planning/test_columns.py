import pytest

from readvec.common.settings import with_defaults
from readvec.planning.columns import chosen_columns
from readvec.samples.sample import Sample


@pytest.mark.parametrize(
    ("title", "cells", "chosen", "subject"),
    [
        ("patient", "p p q q r r s s", {}, "patient"),
        ("Mouse ID", "1 2 3 4 4 5 6 7", {}, "Mouse ID"),
        ("patient", "p p q q r r s s", {"subject": "group"}, "group"),
        ("patient", "p q r s t u NA NA", {}, None),
        ("animal", "cow cow cow pig pig pig hen hen", {}, None),
        ("donor", "p p q q r r s s", {"compare": "donor"}, None),
        ("donor", "p p q q r r s s", {"adjust": "donor"}, None),
        ("site", "p p q q r r s s", {}, None),
    ],
)
def test_a_column_that_plainly_names_individuals_is_the_subject(title, cells, chosen, subject):
    samples = [
        Sample(str(at), (), {"group": "ab"[at // 4], title: cell}) for at, cell in enumerate(cells.split())
    ]
    columns = chosen_columns(with_defaults(**chosen), samples)
    assert columns["subject"] == subject
    assert (title in columns["compare"]) == (title != subject)

"""Read reports once into a store, from which every later question is answered in seconds."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace as changed

from causalstory.errors import InputError
from causalstory.files.writing import PathLike
from causalstory.records.preparing import store_reports
from causalstory.records.reading import RecordsSource
from causalstory.records.reports import Reports

__all__ = ["prepare"]

logger = logging.getLogger(__name__)

_FEWEST_TO_REHEARSE = 200_000


def prepare(
    *sources: RecordsSource | Iterable[RecordsSource], out: PathLike, replace: bool = False
) -> Reports:
    """Make a store of spontaneous reports in the folder `out`, or add to the one that is there.

    A source that it already holds changes nothing. With `replace`, a new issue of a quarter, or
    tables that share report ids with some in the store, take the place of the old.
    """
    reports = store_reports(*sources, out=out, replace=replace)
    if len(reports) >= _FEWEST_TO_REHEARSE:
        logger.info("Asking a trial question, to count what all questions share")
        _rehearse(changed(reports))
    return reports


def _rehearse(reports: Reports) -> None:
    """Ask one question, which leaves in the store's cache all that the user's first would build."""
    from causalstory.study.assess import assess

    drugs, reactions = reports.index("ingredient"), reports.index("reaction")
    drug, *_ = drugs.counts(drugs.names)
    events = list(reactions.counts(reactions.names))
    with suppress(InputError):
        assess(reports, drug, events[len(events) // 10]).to_dict()

"""The long table that every progression model works on: a row a visit, in time order by subject."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from causalstory.errors import InputError, UnknownNameError
from causalstory.files.tables import Table
from causalstory.files.values import VAST, WHOLE_NUMBER, find_level, label_key, levels_by_key
from causalstory.wording import counted, listed

__all__ = ["Visits", "are_numbers", "label"]

_NO_STATE = ("unknown", "missing", "not known", "not recorded", "not done", "n/a")
# In powers of ten, between one of the larger values of a column and the next.
_WIDEST_GAP = 7


@dataclass(frozen=True, eq=False)
class Visits:
    """Checked visits. Row i of `frame` is at `times[i]`; its index is the line in the file."""

    table: Table
    frame: pd.DataFrame
    subject: str
    time: str | None
    times: np.ndarray
    dated: bool
    dropped: Mapping[str, int]
    unfiltered: "Visits | None" = None

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def owners(self) -> np.ndarray:
        """For each row, the position of its subject in `subjects`."""
        return pd.factorize(self.frame[self.subject])[0]

    @cached_property
    def starts(self) -> np.ndarray:
        """Subject i has the rows `starts[i]:starts[i + 1]`."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.owners))])

    @cached_property
    def subjects(self) -> pd.Index:
        return pd.Index(self.frame[self.subject].iloc[self.starts[:-1]], name=self.subject)

    @cached_property
    def ranks(self) -> np.ndarray:
        """For each row, how many visits of the same subject came before."""
        return np.arange(len(self)) - self.starts[self.owners]

    @property
    def is_last(self) -> np.ndarray:
        return np.append(self.ranks[1:] == 0, True)

    @property
    def gaps(self) -> np.ndarray:
        """The times between a subject's consecutive rows."""
        return np.diff(self.times)[self.ranks[1:] > 0]

    @property
    def recorded(self) -> "Visits":
        """These rows and those that `where` left out, which may still hold a covariate."""
        return self if self.unfiltered is None else self.unfiltered

    @property
    def elapsed(self) -> np.ndarray:
        """Time since the subject's first visit."""
        return self.times - self.times[self.starts[self.owners]]

    @property
    def others(self) -> list[str]:
        """The columns besides the subject and the time."""
        return [name for name in self.frame if name not in (self.subject, self.time)]

    @property
    def unit(self) -> str:
        """The name of the time axis."""
        return "years since first visit" if self.dated else self.time or "time"

    def column(self, name: str) -> str:
        """The heading that the user means by `name`."""
        return self.table.column(name)

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats, with NaN where it is missing."""
        cells = self.frame[self.column(name)]
        if not pd.api.types.is_numeric_dtype(cells):
            cells = self.table.numbers(name).loc[cells.index]
        values = cells.to_numpy(float, na_value=np.nan, copy=True)
        self.refuse_vast(name, values)
        return values

    def refuse_vast(self, name: str, values: np.ndarray) -> None:
        """A fill value or a slip such as 1e200 would overflow a fit, or drown every other row."""
        sizes = np.unique(np.abs(values[np.isfinite(values) & (values != 0)]))
        upper = np.log10(sizes[(len(sizes) - 1) // 2 :])
        beyond = upper[1:][(np.diff(upper) > _WIDEST_GAP) & (upper[1:] > _WIDEST_GAP)]
        is_vast = np.abs(values) >= min(VAST, 10 ** beyond.min(initial=300) / 2)
        if is_vast.any():
            value = values[is_vast][0]
            what = "infinite" if np.isinf(value) else f"{value:g}, far too large to be a true value"
            raise InputError(
                f"{self.place(is_vast.argmax())}: {name} is {what}. Correct it, or empty the cell."
            )

    def labels(self, name: str, known: Sequence[str] = ()) -> pd.Series:
        """A column as text, with each label that is `known` spelt as it is there."""
        cells = self.frame[self.column(name)]
        if pd.api.types.is_bool_dtype(cells):
            written = self.table.text(name).groupby(self.table.inferred(self.column(name)))
            cells = cells.map(written.agg(lambda answers: answers.mode()[0]))
        codes, distinct = pd.factorize(cells)
        spellings = levels_by_key(known)
        texts = [find_level(text, spellings) or text for text in map(label, distinct)]
        return pd.Series(np.array([*texts, None], object)[codes], cells.index, "str")

    def states(self, name: str, known: Sequence[str] = ()) -> pd.Series:
        """The `labels` of a disease's states, of which "unknown" is none unless it is `known`."""
        labels = self.labels(name, known)
        codes, distinct = pd.factorize(labels)
        as_numbers = pd.to_numeric(pd.Series([*distinct, None]), errors="coerce").to_numpy(float)
        self.refuse_vast(name, as_numbers[codes])
        blanks = [text for text in labels.dropna().unique() if label_key(text) in _NO_STATE]
        return labels.mask(labels.isin(set(blanks) - set(known)))

    def level_codes(self, name: str, levels: Sequence[str]) -> np.ndarray:
        """Each row's position in `levels`, or -1 where it has none."""
        return self._codes(name, self.labels(name, levels), levels)

    def state_codes(self, name: str, states: Sequence[str]) -> np.ndarray:
        """Each row's position in `states`, or -1 where it has none."""
        return self._codes(name, self.states(name, states), states)

    def latest(self, values: np.ndarray) -> np.ndarray:
        """`values`, a row a visit, with each NaN replaced by the subject's last known value."""
        stands = ~np.isnan(values.T) | (self.ranks == 0)
        sources = np.maximum.accumulate(np.where(stands, np.arange(len(self)), 0), axis=-1)
        return np.take_along_axis(values.T, sources, axis=-1).T

    def previous(self, values: np.ndarray) -> np.ndarray:
        """For each row, the subject's last known value before it."""
        return np.where(self.ranks > 0, np.roll(self.latest(values), 1, axis=0).T, np.nan).T

    def since(self, happens: np.ndarray) -> np.ndarray:
        """Whether each row is, or follows, a row of its subject at which `happens` is true."""
        return ~np.isnan(self.latest(np.where(happens, 1.0, np.nan)))

    def place(self, row: int | np.integer) -> str:
        """Where a row is, for a message."""
        who = label(self.frame[self.subject].iloc[row])
        return f"{self.table.place(self.frame.index[row])} (subject {who})"

    def who(self, rows: np.ndarray | slice = slice(None)) -> str:
        """The first few subjects of some rows, for a message."""
        return listed(map(label, self.subjects[np.unique(self.owners[rows])]), most=5)

    def position_of(self, subject: object) -> int:
        """A subject's place in `subjects`."""
        names, wanted = [label(name) for name in self.subjects], label(subject)
        if wanted not in names:
            problem = f"{self.table.name} has no subject {wanted!r}."
            raise UnknownNameError.among(problem, wanted, names)
        return names.index(wanted)

    def take(self, rows: np.ndarray) -> "Visits":
        return replace(self, frame=self.frame.iloc[rows], times=self.times[rows], unfiltered=None)

    def where(self, keep: np.ndarray, reason: str) -> "Visits":
        """Keep some rows, and count the others under `reason`."""
        if keep.all():
            return self
        if not keep.any():
            raise InputError(f"No visit of {self.table.name} is left: every one has {reason}.")
        dropped = {**self.dropped, reason: self.dropped.get(reason, 0) + int((~keep).sum())}
        return replace(self.take(keep), dropped=dropped, unfiltered=self.recorded)

    def of_subjects(self, chosen: np.ndarray) -> "Visits":
        """The visits of the subjects for whom `chosen` is true."""
        part, whole = self.take(chosen[self.owners]), self.unfiltered
        if whole is None:
            return part
        return replace(part, unfiltered=whole.of_subjects(whole.subjects.isin(part.subjects)))

    def followed_up(self) -> "Visits":
        """Refuse a table in which nobody is seen at two times."""
        if not self.gaps.any():
            raise InputError(
                f"Every subject in {self.table.name} has a single visit ({self.who()}), so nothing "
                f"shows change over time. Check that {self.subject!r} names the subject, and "
                f"{self.time!r} the visit's time."
            )
        return self

    def single_visit_note(self, consequence: str) -> list[str]:
        """A sentence that names the subjects seen once, if there are any."""
        once = (self.ranks == 0) & self.is_last
        if not once.any():
            return []
        many = f"{counted(once.sum(), 'subject')} {'has' if once.sum() == 1 else 'have'}"
        return [f"{many} a single visit ({self.who(once)}), which {consequence}."]

    def keyed(self, values: pd.DataFrame) -> pd.DataFrame:
        """`values`, a row a visit, behind the subject and time columns, in the file's order."""
        keys = self.frame[[name for name in (self.subject, self.time) if name]]
        joined = pd.concat([keys, values.set_axis(keys.index)], axis=1)
        return joined.sort_index().reset_index(drop=True)

    def _codes(self, name: str, labels: pd.Series, known: Sequence[str]) -> np.ndarray:
        codes = pd.Index(known).get_indexer(labels)
        if (unknown := (codes < 0) & labels.notna().to_numpy()).any():
            raise InputError(
                f"{self.place(unknown.argmax())}: {name} is {labels[unknown].iloc[0]!r}, "
                f"but the model knows only {listed(known, most=15)}."
            )
        return codes


def label(value: object) -> str:
    """A subject, state or level as text, in which 2 and 2.0 are the same."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return re.sub(WHOLE_NUMBER, r"\1", str(value).strip())


def are_numbers(labels: Sequence[str]) -> bool:
    return bool(pd.to_numeric(pd.Series(labels), errors="coerce").notna().all())

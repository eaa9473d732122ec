"""The nodes' labels as one file after another adds to them, in one upload as in appends."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.meaning import answer, meaning, senses
from steadygraph.graphs.verdicts import (
    NEGATIVE,
    NO,
    POSITIVE,
    YES,
    own_spellings,
    plainly,
    spelling,
)
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest.columns.ids import locate
from steadygraph.ingest.columns.labels import note_on_label
from steadygraph.ingest.earlier import LABEL_ROWS, Earlier
from steadygraph.ingest.intake import Intake

_NO_DETAILS = (None, None, None)
_MOST_WAITING = 100_000
# In a file's name, words such as "clean" and "valid" are as often about the file itself.
_GOOD_LIST = re.compile(
    "good|legit|genuine|benign|cleared|(white|allow).?list|no[nt]?.?fraud", re.I
)


class Labelling:
    def __init__(self, ids: pl.Series, earlier: Earlier, intake: Intake) -> None:
        self.ids, self.notes, self.intake = ids, earlier.notes, intake
        self.confirmed = earlier.classes_confirmed
        self.rows = pl.concat([earlier.labels, earlier.labels.clear(len(ids) - len(earlier.ids))])
        """Each node's label, with its remark and time."""

    @property
    def classes(self) -> list[str]:
        return sorted({*self.rows["label"].drop_nulls().unique(), *self.notes.waiting.values()})

    def named(self, text: pl.Series, title: str) -> tuple[pl.Series, pl.Series]:
        """A column's cells as classes, and as remarks where they said more than their class."""
        known, spelt = self.classes, _one_spelling(text)
        words = list(dict.fromkeys(spelt.values()))
        if not known:
            self.notes.label_column = text.name
        names = own_spellings(words, known, self.notes.label_column, text.name)
        sense = dict(zip(words, senses(words, text.name), strict=True))
        new = [word for word in words if word not in names]
        # Where every node has one of them, kinds of fraud are what is to be told apart.
        is_list = not self.confirmed and text.count() < len(self.ids)
        if is_list and len(known) < 2 <= len(new) and all(sense.values()):
            names |= dict.fromkeys(new, next((w for w in new if w.lower() == "fraud"), POSITIVE))
        elif known and new:
            names |= self._new_classes({word: sense[word] for word in new}, known, title)
        classes = {cell: names.get(word, word) for cell, word in spelt.items()}
        if not (changed := {cell: name for cell, name in classes.items() if cell != name}):
            return text, text.clear(len(text))
        note = f"Read {listed(changed)} as {listed(dict.fromkeys(changed.values()))}."
        note_on_label(note, self.intake)
        alike = spelling(list(changed)) == spelling(list(changed.values()))
        alike |= plainly(list(changed)).is_in([YES, NO])
        kinds = {cell: spelt[cell] for cell, same in zip(changed, alike, strict=True) if not same}
        remarks = text.replace_strict(kinds, default=None, return_dtype=pl.String)
        return text.replace(changed), remarks

    def _new_classes(
        self, new: dict[str, bool | None], known: Sequence[str], title: str
    ) -> dict[str, str]:
        """A second class is taken for the opposite of the first, so it must clearly be that."""
        (word, sense), *more = new.items()
        first = senses(known, self.notes.label_column)[0]
        if len(known) == 1 and not more and sense is (first is False):
            if answer(word) is None:
                return {}
            if (said := answer(known[0])) is None:
                return {word: POSITIVE if sense else NEGATIVE}
            return {word: word if answer(word) is not said else NO if said else YES}
        cause = f"{title} adds {listed(new)} to the graph's classes, which were {listed(known)}."
        if len(known) == 1 and self.intake.appending and not self.confirmed:
            raise InvalidInputError(
                f"{cause} The names do not tell if these are more of the same or its opposite. If "
                "they are the same, send only their ids. If they are other classes, call the good "
                f"ones {NEGATIVE!r}, or confirm the names by setting label_column.",
                code="unclear_class",
            )
        if len(known) > 1 or not self.confirmed:
            advice = "If that is another word for one of those, send the file again with that one."
            self.intake.warn("new_classes", f"{cause} {advice}")
        return {}

    def listed_class(self, title: str) -> str:
        """The class of ids that come without one: the sought, unless the file's name says good."""
        known, column = self.classes, self.notes.label_column
        told = dict(zip(known, senses(known, column), strict=True))
        if _GOOD_LIST.search(title) and meaning(title) is False:
            return next((name for name in known if told[name] is False), NEGATIVE)
        sought = [*own_spellings([POSITIVE], known, column).values()]
        sought = sought or [name for name in known if told[name] or told == {name: None}]
        if len(sought) == 1:
            return sought[0]
        if len(known) < 2:
            return POSITIVE
        counts = self.rows["label"].drop_nulls().value_counts().sort("count")
        if len(known) > 2 or counts["count"].n_unique() < 2:
            raise InvalidInputError(
                f"{title} lists only ids, and the graph has the classes {listed(known)}. Add a "
                "column that gives each id its class.",
                code="invalid_label",
            )
        message = f"The ids of {title} are given the rarer class, {quote(counts['label'][0])}."
        self.intake.warn("columns_guessed", f"{message} Add a column of classes to choose another.")
        return str(counts["label"][0])

    def add(self, nodes: NDArray[np.int32], given: pl.DataFrame, title: str) -> None:
        """A later word on a node replaces an earlier one. One that agrees keeps the first time."""
        present = given["label"].is_not_null()
        nodes, given = nodes[present.to_numpy()], given.select(*LABEL_ROWS).filter(present)
        before = self.rows[nodes]
        same = before["label"] == given["label"]
        if len(changed := (~same).arg_true()):
            first = changed[0]
            self.intake.warn(
                "relabelled",
                f"{title} changes the class of {counted(len(changed), 'node')}, such as "
                f"{quote(self.ids[int(nodes[first])])} from {quote(before['label'][first])} to "
                f"{quote(given['label'][first])}.",
            )
        given = given.with_columns(
            pl.coalesce("remark", pl.when(same).then(before["remark"])),
            pl.coalesce("chance", before["chance"]),
            pl.min_horizontal("time", pl.when(same).then(before["time"])),
        )
        places = np.arange(len(self.rows))
        places[nodes] = len(self.rows) + np.arange(len(given))
        self.rows = pl.concat([self.rows, given])[places]

    def keep_waiting(self, rows: pl.DataFrame) -> None:
        """The labels of ids that are not nodes yet."""
        notes, rows = self.notes, rows.drop_nulls("label").head(_MOST_WAITING)
        for name, label, remark, time, chance in rows.select("id", *LABEL_ROWS).iter_rows():
            was = notes.waiting_details.pop(name, None)
            if was and notes.waiting[name] == label:
                remark = remark or was[0]
                time = min((own for own in (time, was[1]) if own is not None), default=None)
            notes.waiting[name] = label
            if (remark, time, chance) != _NO_DETAILS:
                notes.waiting_details[name] = remark, time, chance

    def add_waiting(self) -> None:
        """Those whose nodes have now come."""
        names = pl.Series(list(self.notes.waiting), dtype=pl.String)
        if len(names) and (arrived := (nodes := locate(names, self.ids)) >= 0).any():
            rows = [
                (self.notes.waiting.pop(name), *self.notes.waiting_details.pop(name, _NO_DETAILS))
                for name in names.filter(arrived)
            ]
            self.add(
                nodes[arrived], pl.DataFrame(rows, LABEL_ROWS, orient="row"), "An earlier file"
            )


def label_rows(
    labels: pl.Series,
    remarks: pl.Series | None,
    times: NDArray[np.float64] | None = None,
    chances: NDArray[np.float64] | None = None,
) -> pl.DataFrame:
    time, chance = (
        None if own is None else pl.Series(own).fill_nan(None) for own in (times, chances)
    )
    rows = labels.to_frame("label").with_columns(remark=remarks, time=time, chance=chance)
    return rows.cast(pl.Schema(LABEL_ROWS))


def _one_spelling(text: pl.Series) -> dict[str, str]:
    """For each distinct cell, the commonest way in which the column writes the same."""
    counts = text.drop_nulls().rename("cell").value_counts()
    cells = counts.sort("count", "cell")["cell"]
    keys = plainly(cells)
    keys = keys if keys.is_in([YES, NO]).all() else spelling(cells)
    commonest = dict(zip(keys, cells, strict=True))
    return {cell: commonest[key] for cell, key in zip(cells[::-1], keys[::-1], strict=True)}

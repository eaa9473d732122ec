"""Works out the rows of any nodes. A whole table and one online row take this same path."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from steadygraph.graphs.chunks import chunks
from steadygraph.models.features.columns import Column
from steadygraph.models.features.labels import Labels, Seen, to_labelled
from steadygraph.models.features.layout import Times
from steadygraph.models.features.links import (
    Links,
    Lists,
    Positions,
    lengths_at,
    lists_of,
    moments,
)
from steadygraph.models.features.local import Local
from steadygraph.models.features.logarithm import squash
from steadygraph.models.features.motifs import Motifs
from steadygraph.models.features.neighbours import Neighbours, Partners, Standing
from steadygraph.models.features.peers import Peers
from steadygraph.models.features.phrases import of_age
from steadygraph.models.features.plan import Plan
from steadygraph.models.features.rows import Table, table_of
from steadygraph.models.features.threads import chunks_by_cost, in_threads
from steadygraph.models.kernels.jit import Floats

_CHUNK = 2**16
_CHUNK_AS_OF = 2**20
"""Each chunk reads its hubs anew, so these are wider."""
_NODES_AT_ONCE = 2**18


class GraphIndex(NamedTuple):
    """A graph, ready to be surveyed."""

    links: Links
    times: Times
    """Each node's, in ticks."""
    shared: Floats
    """Each node's own columns, and then those of its other local ones that its partners read."""


class Overview(NamedTuple):
    """What a pass over all nodes works out once, and not for each chunk."""

    means: Floats | None
    labelled: Links


class Survey:
    def __init__(self, plan: Plan, own: Sequence[Column]) -> None:
        layout = plan.layout
        if not all(0 <= at < layout.relations for at in (*plan.described, *plan.direct)):
            raise ValueError("no such relation")
        self._plan, self._own_width = plan, len(own)
        self._local = Local(layout, set(plan.dropped))
        local = [*(replace(each, local=True) for each in own), *self._local.columns]
        for pool in plan.pools:
            widest = len(own) if plan.as_of and pool.steps == 2 else len(local)
            if not (
                -1 <= pool.relation < layout.relations
                and all(0 <= at < widest for at in pool.columns)
            ):
                raise ValueError("no such column")
        if not all(0 <= at < len(own) for at in plan.compared):
            raise ValueError("no such column")
        read = {at - len(own) for pool in plan.pools for at in pool.columns}
        read = {at for at in (*read, *self._local.usual.ravel().tolist()) if at >= 0}
        unread = [place for at, place in enumerate(self._local.places) if at not in read]
        self._shared = Local(layout, {*plan.dropped, *unread})
        shared = [*range(len(own)), *(len(own) + at for at in sorted(read))]
        pools = [
            pool._replace(columns=tuple(map(shared.index, pool.columns))) for pool in plan.pools
        ]
        usual, with_peers = self._shared.usual, "peers" not in plan.left_out
        self._standing = Standing(layout, plan.described, np.where(usual < 0, -1, usual + len(own)))
        compared = [(at, own[at]) for at in plan.compared]
        self._peers = Peers(layout, plan.described * with_peers, compared)
        self._motifs = Motifs(layout, plan.left_out)
        self._neighbours = Neighbours(layout, [local[at] for at in shared], pools)
        self._labels = Labels(
            layout, plan.classes, plan.described, plan.direct, with_peers=with_peers
        )
        if plan.ages and layout.clock:
            for which in ("first", "last"):
                name, phrase = f"time since its {which} edge", of_age(layout, which)
                local.append(Column(name, "activity", layout.clock.plain, phrase, local=True))
        self.local_width = len(local)
        parts = (self._standing, self._peers, self._motifs, self._neighbours, self._labels)
        self.columns = _distinct([*local, *(column for part in parts for column in part.columns)])
        self.label_columns = slice(len(self.columns) - len(self._labels.columns), len(self.columns))

    def cutoffs(self, times: Times) -> Times:
        return np.where(self._plan.as_of & (times > -np.inf), times, np.inf)

    def shared(self, links: Links, nodes: Positions, times: Times, own: Floats) -> Floats:
        """The rows of `GraphIndex.shared` for nodes with these times and own columns."""
        lengths = lengths_at(links, nodes, self.cutoffs(times))
        table = np.empty((len(nodes), self._own_width + len(self._shared.columns)), np.float32)
        table[:, : self._own_width] = own
        for block in chunks(len(nodes), _NODES_AT_ONCE):
            table[block, self._own_width :] = self._shared.table(
                links, nodes[block], lengths[block]
            )
        return table

    def local(self, ground: GraphIndex, nodes: Positions) -> Floats:
        links, times = ground.links, ground.times[nodes]
        lengths = lengths_at(links, nodes, self.cutoffs(times))
        table = np.empty((len(nodes), self.local_width), np.float32)
        first, last = self._own_width, self._own_width + len(self._local.columns)
        table[:, :first], table[:, last:] = ground.shared[nodes, :first], np.nan
        table[:, first:last] = self._local.table(links, nodes, lengths)
        if last < self.local_width:
            some = np.flatnonzero((lengths > 0) & (times > -np.inf))
            starts = links.starts[nodes[some]]
            ends = links.times[np.column_stack([starts, starts + lengths[some] - 1])]
            table[some, last:] = squash(np.where(ends > -np.inf, times[some, None] - ends, np.nan))
        return table

    def table(self, ground: GraphIndex, seen: Seen, count: int) -> Table:
        """Of the first `count` nodes."""
        overview = self.overview(ground, seen)
        return table_of(partial(self.rows, ground, seen, overview), count, len(self.columns))

    def overview(self, ground: GraphIndex, seen: Seen) -> Overview:
        links = ground.links
        if len(links.other) <= _CHUNK:
            return Overview(None, links)
        means = None if self._plan.as_of else self._neighbours.all_means(links, ground.shared)
        return Overview(means, to_labelled(links, seen))

    def rows(
        self, ground: GraphIndex, seen: Seen, overview: Overview | None, nodes: Positions
    ) -> Floats:
        links, cutoffs = ground.links, self.cutoffs(ground.times[nodes])
        means, labelled = overview or (None, links)
        lengths = lengths_at(links, nodes, cutoffs)
        table = np.empty((len(nodes), len(self.columns)), np.float32)

        def fill(chunk: slice) -> None:
            lists = lists_of(links, nodes[chunk], lengths[chunk])
            partners = self._partners(ground, lists, cutoffs[chunk], means)
            blocks = [
                self.local(ground, lists.nodes),
                self._standing.table(links, lists, partners),
                self._peers.table(links, lists, cutoffs[chunk], ground.shared),
                self._motifs.table(links, lists.nodes, cutoffs[chunk]),
                self._neighbours.table(links, lists, ground.shared[lists.nodes], partners),
            ]
            np.concatenate(blocks, axis=1, out=table[chunk, : self.label_columns.start])

        in_threads(fill, chunks_by_cost(lengths + 1, _CHUNK_AS_OF if self._plan.as_of else _CHUNK))
        table[:, self.label_columns] = self.labels(links, labelled, ground.times, nodes, seen)
        return table

    def labels(
        self, links: Links, labelled: Links, times: Times, nodes: Positions, seen: Seen
    ) -> Floats:
        cutoffs, earlier = self.cutoffs(times[nodes]), self._plan.earlier_labels
        return self._labels.table(
            links, nodes, cutoffs, times, seen, earlier=earlier, labelled=labelled
        )

    def _partners(
        self, ground: GraphIndex, lists: Lists, cutoffs: Times, means: Floats | None
    ) -> Partners:
        links, others = ground.links, ground.links.other[lists.entries]
        if means is not None:
            return Partners(ground.shared, others, means, others)
        wide = others.astype(np.int64)
        nodes, lengths, places = moments(wide, lengths_at(links, wide, cutoffs[lists.owner]))
        means = self._neighbours.means(links, nodes, lengths, ground.shared)
        if not self._plan.as_of:
            return Partners(ground.shared, others, means, places)
        then = ground.shared[nodes, : self._own_width], self._shared.table(links, nodes, lengths)
        return Partners(np.hstack(then), places, means, places)


def _distinct(columns: list[Column]) -> tuple[Column, ...]:
    """Users' own names may meet ours, and two windows may have one length."""
    uses: Counter[str] = Counter()
    distinct = []
    for column in columns:
        name = column.name
        while uses[name]:
            uses[column.name] += 1
            name = f"{column.name} ({uses[column.name]})"
        uses[name] += 1
        distinct.append(replace(column, name=name))
    return tuple(distinct)

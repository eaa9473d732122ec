"""Generated graphs of kinds that fraud teams bring, as a table of nodes and a table of edges."""

import numpy as np
import polars as pl


def _nodes(rng, labels, unlabelled=0, **columns):
    split = rng.choice(["train", "val", "test"], len(labels), p=[0.5, 0.2, 0.3]).tolist()
    rest = [None] * unlabelled
    return pl.DataFrame(
        {"id": np.arange(len(labels) + unlabelled), **columns}
        | {"label": [*labels, *rest], "split": split + rest}
    )


def _verdicts(count, fraud):
    return np.where(np.isin(np.arange(count), fraud), "fraud", "good").tolist()


def laundering(count=3000, seed=0):
    """Rings of 3 to 8 accounts pass a usual sum around within days, less a small cut."""
    rng = np.random.default_rng(seed)
    size = 6 * count
    rows = [
        np.c_[
            rng.integers(count, size=size),
            (count * rng.random(size) ** 2).astype(int),
            rng.lognormal(5, 0.8, size),
            rng.integers(150, size=size),
        ]
    ]
    members = rng.permutation(count)[: count // 15]
    ends = np.cumsum(rng.integers(3, 9, len(members)))
    rings = np.split(members, ends[ends <= len(members)])[:-1]
    for ring in rings:
        amounts = rng.lognormal(5, 0.8) * np.cumprod(rng.uniform(0.93, 1, len(ring)))
        times = rng.integers(125) + np.cumsum(rng.integers(4, size=len(ring)))
        rows.append(np.c_[ring, np.roll(ring, -1), amounts, times])
    edges = pl.DataFrame(np.vstack(rows), ["source", "target", "amount", "time"])
    edges = edges.cast({"source": int, "target": int, "time": int})
    return _nodes(rng, _verdicts(count, np.concatenate(rings))), edges.sort("time")


def review_spam(count=2000, seed=0):
    """Small crews give a few products top or bottom marks within a week, among honest reviews."""
    rng, products = np.random.default_rng(seed), count // 8
    quality, size = rng.uniform(2, 4.6, products), 5 * count
    rated = (products * rng.random(size) ** 2).astype(int)
    marks = (quality[rated] + rng.normal(0, 1, size)).round().clip(1, 5)
    rows = [np.c_[rng.integers(count, size=size), rated, marks, rng.integers(720, size=size)]]
    crews = rng.permutation(count)[: count // 80 * 8].reshape(-1, 8)
    for crew in crews:
        for product in rng.integers(products, size=3):
            hired = crew[rng.random(len(crew)) < 0.6]
            days = rng.integers(710) + rng.integers(7, size=len(hired))
            rows.append(np.c_[hired, hired * 0 + product, hired * 0 + rng.choice([1, 5]), days])
    edges = pl.DataFrame(np.vstack(rows).astype(int), ["source", "target", "rating", "time"])
    types = ["user"] * count + ["product"] * products
    nodes = _nodes(rng, _verdicts(count, crews), products, type=types)
    return nodes, edges.with_columns(pl.col("target") + count)


def authors(count=1000, seed=0):
    """Authors have nothing of their own. A fifth of a title's words are of its author's field."""
    rng, papers = np.random.default_rng(seed), 3 * count
    words = ["".join(letters) for letters in rng.choice(list("bcdfgklmnprtaeiou"), (2000, 5))]
    fields, writers = rng.integers(4, size=count), rng.integers(count, size=papers)
    common = (1200 * rng.random((papers, 9)) ** 3).astype(int)
    special = 1200 + 200 * fields[writers, None] + (200 * rng.random((papers, 9)) ** 2).astype(int)
    chosen = np.where(rng.random((papers, 9)) < 0.2, special, common)
    titles = [" ".join(words[word] for word in title) for title in chosen]
    types, labels = ["author"] * count + ["paper"] * papers, [f"field {at}" for at in fields]
    nodes = _nodes(rng, labels, papers, type=types, title=[None] * count + titles)
    return nodes, pl.DataFrame({"source": writers, "target": count + np.arange(papers)})


def social(count=2000, seed=0):
    """Follows without any column. People follow back and keep to circles; bots do neither."""
    rng, size = np.random.default_rng(seed), 8 * count
    bots = rng.random(count) < 0.1
    source = rng.integers(count, size=size)
    nearby = (source + rng.integers(-15, 16, size)) % count
    strays = rng.random(size) < np.where(bots[source], 0.7, 0.25)
    target = np.where(strays, rng.integers(count, size=size), nearby)
    back = rng.random(size) < np.where(bots[source], 0.15, 0.4)
    ends = {"source": np.r_[source, target[back]], "target": np.r_[target, source[back]]}
    return _nodes(rng, _verdicts(count, np.flatnonzero(bots))), pl.DataFrame(ends)

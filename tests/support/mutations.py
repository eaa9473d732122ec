"""Seeded damage to files, and the rule that the readers must keep under it."""

import random

from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.features.transform import FeatureTransform
from tests.support.formats import WRITERS, random_tables
from tests.support.uploads import as_bytes, upload

SNIPPETS = [
    *(b"", b"\n", b"\r", b'"', b",", b";", b"\t", b" ", b"#", b"\0", b"\xff", b"[", b"]", b"{}"),
    *(b"null", b"NaN", b"inf", b"-1", b"1e999", b"9" * 30, b"[]", b"[1,2]", b"[[1]]", b"true"),
    *(b'{"a":1}', b"id", b"label", b"source", b"features", b"weight", b"2024-02-30", b"<", b"&"),
]


def mutate(body, chance):
    for _ in range(chance.choice([1, 1, 1, 2, 5])):
        at = chance.choice([chance.randrange(len(body) + 1), chance.randrange(80)])
        span = chance.choice([0, 1, 1, 3, 10, 100])
        lines = body.split(b"\n")
        body = chance.choice(
            [
                body[:at],
                body[:at] + chance.choice(SNIPPETS) + body[at + span :],
                body[:at] + chance.choice(SNIPPETS) + body[at + span :],
                body[:at] + chance.randbytes(span) + body[at + span :],
                body[: at + span] + body[at:],
                body.replace(body[at : at + span + 1] or b"a", chance.choice(SNIPPETS)),
                b"\n".join(chance.sample(lines, chance.randint(1, len(lines)))),
            ]
        )
    return body


def mutated_upload(format_name, seed):
    chance = random.Random(f"{format_name} {seed}")
    files = WRITERS[format_name](*random_tables(seed % 6))
    field = chance.choice(sorted(files))
    name, body = files[field] if isinstance(files[field], tuple) else (field, files[field])
    return files | {field: (name, mutate(as_bytes(body), chance))}


def read_or_refuse(files, **options):
    """True if the files give a graph that a model can take; False if they are clearly refused."""
    try:
        graph = upload(**files, **options).graph
    except (InvalidInputError, TooLargeError) as error:
        detail = error.detail
    else:
        features = FeatureTransform.fit(graph).apply(graph)
        assert features.x.shape == (graph.node_count, len(features.names))
        assert abs(features.x).sum() < float("inf")
        return True
    assert 10 < len(detail.encode()) < 4000
    assert "steadygraph-" not in detail, "the message names a scratch folder"
    return False

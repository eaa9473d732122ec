from steadygraph.schemas.review import DrawnBatch, Stratum
from steadygraph.store.verdicts import Entry


def batch(ids, size):
    stratum = Stratum(reason="random", alert=False, size=size, drawn=len(ids))
    zeros = [0] * len(ids)
    return DrawnBatch(
        verdicts=0, types=[], strata=[stratum], ids=ids, nodes=zeros, stratum_of=zeros
    )


def test_of_two_rival_draws_the_first_stands_and_only_later_verdicts_have_its_chance(store, graph):
    draws, first, larger = store.suggestions, batch(["a"], 10), batch(["a", "é\0", "c"], 12)
    assert draws.add(graph.id, "j_1", first, None, replace=False) == first
    assert draws.add(graph.id, "j_1", larger, None, replace=False) == first
    assert draws.add(graph.id, "j_1", larger, draws.latest("j_1"), replace=True) == larger
    assert [draw.batch for draw in draws.of_graph(graph.id)] == [larger]

    log = [Entry("a", "x", 1.0), Entry("é\0", "x", 1e12), Entry("never drawn", "x", 1e12)]
    assert draws.inclusion(graph.id, log) == {"é\0": 0.25}

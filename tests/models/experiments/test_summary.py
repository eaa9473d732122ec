import pytest
from scipy import stats

from steadygraph.config.experiment import ExperimentConfig
from steadygraph.models.experiments.summary import summarise
from steadygraph.schemas.common import Message
from steadygraph.schemas.experiments import RunRecord

PAIR = ExperimentConfig.model_validate(
    {"models": ["gcn", "dgnn"], "conditions": ["clean"], "seeds": 4}
)


def records(config, test, validation=lambda run: 0.5):
    return [
        RunRecord(
            index=run.index,
            validation={"accuracy": validation(run)},
            figures=[{"accuracy": test(run)}],
        )
        for run in config.runs()
    ]


def pair_records(gcn, dgnn):
    return records(PAIR, lambda run: {"gcn": gcn, "dgnn": dgnn}[run.name][run.seed])


def test_differences_are_paired_by_seed():
    gcn, dgnn = [0.5, 0.6, 0.7, 0.8], [0.52, 0.63, 0.72, 0.81]
    result = summarise(PAIR, reversed(pair_records(gcn, dgnn)), {})
    base, debiased = (row.accuracy for row in result.rows)
    assert (base.mean, base.std, base.difference) == (
        pytest.approx(0.65),
        pytest.approx(stats.tstd(gcn)),
        None,
    )
    assert debiased.difference.mean == pytest.approx(0.02)
    assert debiased.difference.interval == pytest.approx(
        list(stats.ttest_rel(dgnn, gcn).confidence_interval())
    )
    assert result.findings == [
        "clean: dgnn is better than gcn in accuracy (+2.0 points, 95% interval +0.7 to +3.3)."
    ]


@pytest.mark.parametrize(
    ("dgnn", "verdict"),
    [([0.4, 0.41, 0.4, 0.42], "worse than"), ([0.7, 0.4, 0.6, 0.45], "not clearly different")],
)
def test_a_finding_claims_no_more_than_the_interval(dgnn, verdict):
    assert verdict in summarise(PAIR, pair_records([0.5] * 4, dgnn), {}).findings[0]


def test_a_failed_run_costs_only_its_own_pair():
    finished = pair_records([0.1, 0.5, 0.5, 0.5], [0.9, 0.6, 0.6, 0.6])[1:]
    result = summarise(PAIR, finished, {0: Message(code="diverged", message="The loss rose.")})
    assert [row.seeds for row in result.rows] == [[1, 2, 3], [0, 1, 2, 3]]
    gap = result.rows[1].accuracy.difference
    assert (gap.pairs, gap.mean) == (3, pytest.approx(0.1))
    assert (result.runs, result.finished_runs) == (8, 7)
    assert [(each.model, each.seed, each.code) for each in result.failures] == [
        ("gcn", 0, "diverged")
    ]


def test_the_grid_follows_validation_even_where_the_test_nodes_disagree():
    config = ExperimentConfig.model_validate(
        {"models": ["gcn"], "conditions": ["clean"], "seeds": 2, "grid": {"hidden": [8, 16]}}
    )

    def validation(run):
        return float(run.grid_point["hidden"] == [8, 16][run.seed])

    result = summarise(config, records(config, lambda run: 1 - validation(run), validation), {})
    assert result.rows[0].chosen == [{"hidden": 8}, {"hidden": 16}]
    assert result.rows[0].accuracy.mean == 0


def test_no_records_give_an_empty_table():
    result = summarise(PAIR, [], {})
    assert [(row.seeds, row.accuracy) for row in result.rows] == [([], None)] * 2
    assert result.findings == []

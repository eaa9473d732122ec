import pytest
from pydantic import ValidationError

from steadygraph.config.experiment import ExperimentConfig
from steadygraph.config.job import JobConfig


def experiment(**fields):
    return ExperimentConfig.model_validate(fields)


def test_the_default_pairs_each_method_with_its_base():
    config = JobConfig(kind="experiment", graph_id="g").resolved().experiment
    bases = {model.title: config.base_of(model) for model in config.models}
    assert bases == {
        "gcn": None,
        "dgnn": "gcn",
        "dgnn-control": "gcn",
        "appnp": "gcn",
        "airgnn": "appnp",
    }
    assert [each.title for each in config.conditions] == ["clean", "heavy_bias", "noise"]


def test_a_debiased_model_is_paired_with_its_own_backbone():
    config = experiment(models=["mlp", {"model": "gat", "debias": "vd"}, "gat"])
    assert [config.base_of(model) for model in config.models] == [None, "gat", "mlp"]


def test_the_baseline_is_not_compared_with_a_model_that_is_compared_with_it():
    config = experiment(models=["dgnn", "gcn", "mlp"])
    assert [config.base_of(model) for model in config.models] == ["gcn", None, "gcn"]


def test_conditions_after_training_share_a_run():
    config = experiment(
        models=["gcn"],
        seeds=1,
        conditions=[
            "clean",
            "heavy_bias",
            "swap",
            {"name": "both", "bias": 0.9, "corruption": "noise"},
            {"name": "poison", "corruption": "swap", "when": "before_training"},
        ],
    )
    groups = [[each.title for each in run.conditions] for run in config.runs()]
    assert groups == [["clean", "swap"], ["heavy_bias", "both"], ["poison"]]


def test_a_shared_grid_reaches_only_the_models_that_it_changes():
    config = experiment(
        models=["gcn", "dgnn", {"name": "fixed", "model": "dgnn", "params": {"lambda1": 3}}],
        conditions=["clean"],
        grid={"lambda1": [0.1, 10]},
        params={"epochs": 7},
        seeds=[4],
    )
    runs = config.runs()
    assert [(run.name, run.config().params.lambda1) for run in runs] == [
        ("gcn", None),
        ("dgnn", 0.1),
        ("dgnn", 10),
        ("fixed", 3),
    ]
    assert {(run.config().params.epochs, run.config().seed) for run in runs} == {(7, 4)}
    assert [run.index for run in runs] == list(range(config.run_count()))


def test_a_stored_job_gives_the_same_runs():
    config = experiment(models=["airgnn", {"model": "appnp", "params": {"patience": None}}])
    job = JobConfig(kind="experiment", graph_id="g", experiment=config).resolved()
    runs = JobConfig.model_validate_json(job.model_dump_json()).experiment.runs()
    assert runs == config.runs()
    assert [run.config().resolved().params.patience for run in runs[:2]] == [100, None]


HUGE_GRID = {name: list(range(1, 1001)) for name in ("hidden", "epochs", "patience")}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"models": ["gcn"], "grid": HUGE_GRID}, "10000000000 runs and the limit is 1000"),
        ({"seeds": 10**12}, "10000000000000 runs"),
        ({"seeds": [1, 1]}, "seed 1 appears 2 times"),
        ({"models": ["gcn", "gcn"]}, "model 'gcn' appears 2 times"),
        ({"models": ["gnc"]}, "unknown model 'gnc'"),
        ({"models": [{"model": "gcn", "base": "gat"}]}, "base 'gat' is not among"),
        ({"models": [{"model": "mlp", "debias": "gnm"}]}, "mlp-gnm: debias 'gnm' does not apply"),
        ({"models": [{"model": "gcn", "grid": {"heads": [1]}}]}, "heads does not apply to gcn"),
        ({"models": ["gcn"], "grid": {"lambda1": [1]}}, "lambda1 applies to none"),
        ({"grid": {"dropout": [0.5, 1.5]}}, "gcn: params.dropout: Input should be less than 1"),
        ({"grid": {"dropout": []}}, "at least 1 item"),
        ({"grid": {"dropout": [0.5]}, "params": {"dropout": 0.1}}, "in both params and grid"),
        ({"params": {"droput": 0.5}}, "unknown param 'droput'"),
        ({"conditions": ["heavy"]}, "unknown condition 'heavy'"),
        ({"conditions": [{"share": 0.5}]}, "share has no effect without a corruption"),
        ({"conditions": [{"corruption": "swap", "budget": 3}]}, "budget has no effect"),
        ({"conditions": [{"biased_validation": True}]}, "no effect without bias"),
    ],
)
def test_a_faulty_experiment_is_refused_with_its_cause(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        experiment(**fields)

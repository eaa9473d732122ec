from benchmarks.reproduction import studies
from benchmarks.reproduction.journal import Journal
from benchmarks.reproduction.page import write_page
from steadygraph.schemas.experiments import RunRecord


def record(run, accuracy):
    figures = [{"accuracy": accuracy}] * len(run.conditions)
    return RunRecord(index=run.index, validation={"accuracy": 0.5}, figures=figures)


def test_the_journal_resumes_after_a_line_that_was_cut_short(tmp_path):
    path = tmp_path / "journal"
    first, second, third = studies.weighted("cora", "gcn").config.runs()[:3]
    for run in (first, second):
        Journal(path).add("cora", run, record(run, 0.8))
    path.write_text(path.read_text()[:-20])
    Journal(path).add("cora", third, record(third, 0.7))

    resumed = Journal(path)
    assert resumed.find("cora", first) == record(first, 0.8)
    assert resumed.find("cora", second) is None
    assert resumed.find("cora", third) == record(third, 0.7)
    assert resumed.find("pubmed", first) is None


def test_airgnn_is_compared_with_appnp_and_not_with_itself():
    config = studies.robustness("cora").config
    assert {model.title: config.base_of(model) for model in config.models}["AirGNN"] == "APPNP"


def test_the_page_shows_what_has_run_and_marks_the_rest(tmp_path):
    journal = Journal(tmp_path / "journal")
    for run in studies.weighted("cora", "gcn").config.runs()[:2]:
        journal.add("cora", run, record(run, {"GCN": 0.8, "GCN-VD": 0.75}[run.name]))
    write_page(journal, tmp_path)
    page = (tmp_path / "reproduction.md").read_text(encoding="utf-8")
    assert "| GCN | 80.0 (79.1) | not run (78.5) |" in page
    assert "| GCN-VD, Cora | -5.0 / not run |" in page
    assert "1 of 2 figures" in page
    assert len(list((tmp_path / "reproduction").glob("*.png"))) == 4

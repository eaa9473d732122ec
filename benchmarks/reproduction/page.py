"""Fill the page's template with the figures in the journal."""

from pathlib import Path
from string import Template

from benchmarks.reproduction import airgnn, dgnn
from benchmarks.reproduction.journal import Journal
from benchmarks.reproduction.plots import draw_all


def write_page(journal: Journal, folder: Path) -> None:
    draw_all(journal, folder / "reproduction")
    template = Template((Path(__file__).parent / "template.md").read_text(encoding="utf-8"))
    parts = dgnn.sections(journal) | airgnn.sections(journal)
    (folder / "reproduction.md").write_text(template.substitute(parts), encoding="utf-8")

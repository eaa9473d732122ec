from steadygraph.cli.streams import _read


def test_a_row_of_totals_is_not_sent(tmp_path):
    (file := tmp_path / "day.csv").write_text("id;card;amount\na;c1;2,50\nb;c2;1,00\nTotal;;3,50\n")
    assert [row["id"] for row in _read(file)] == ["a", "b"]

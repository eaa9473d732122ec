import bz2
import gzip
import io
import tarfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.errors import TooLargeError
from steadygraph.ingest.readers import archives
from steadygraph.ingest.upload import UploadedFile, read_upload
from tests.support.formats import WRITERS, random_tables
from tests.support.uploads import (
    EDGES,
    NODES,
    assert_is_sample,
    codes,
    npz,
    refusal,
    upload,
    written,
    zipped,
)

ARCHIVES = {
    "from a Mac": {
        "g/nodes.csv": NODES,
        "g/edges.csv": EDGES,
        "g/README.txt": "About, this\n",
        "g/.DS_Store": b"\0" * 99,
        "__MACOSX/g/._nodes.csv": b"\0" * 99,
    },
    "names that say nothing": {
        "b.txt": NODES.partition("\n")[2],
        "a.txt": "n1 n2\nn2 n3\nn2 n1\nn3 n4",
    },
    "compressed members": {
        "nodes.csv.bz2": bz2.compress(NODES.encode()),
        "edges.csv.zst": pa.compress(EDGES.encode(), "zstd", asbytes=True),
    },
    "parts": {
        "nodes/part-0.csv": NODES,
        "edges/part-0.csv": "src,dst\nn1,n2\n",
        "edges/part-1.csv": "src,dst\nn2,n3\nn3,n4\n",
        "edges/_SUCCESS": "",
    },
    "labels apart": {
        "g_edges.csv": EDGES,
        "g_features.csv": "n1,0.5,4\nn2,1.5,3\nn3,2.5,2\nn4,3.5,1\n",
        "g_classes.csv": "id,class\nn1,a\nn2,a\nn3,b\nn4,b\n",
    },
    "a file for each type of node": {
        "shops.csv": "shop:ID,f1:float,f2:int,:LABEL\nn1,0.5,4,a\nn2,1.5,3,a\n",
        "users.csv": "user:ID,f1:float,f2:int,:LABEL\nn3,2.5,2,b\nn4,3.5,1,b\n",
        "pays.csv": EDGES.replace("source,target", ":START_ID,:END_ID"),
    },
}


@pytest.mark.parametrize("members", ARCHIVES.values(), ids=ARCHIVES)
def test_an_archive_is_sorted_into_nodes_and_edges(members):
    assert_is_sample(upload(file=zipped(members)))


def test_a_table_of_unknown_use_is_named():
    members = {"nodes.csv": NODES, "edges.csv": EDGES, "prices.csv": "item,price\ntea,3\n"}
    assert codes(upload(file=zipped(members))) == {"file_unused"}


@pytest.mark.parametrize(
    "files",
    [
        {"file": zipped({"README.md": "x"})},
        {"file": zipped({"a.gml": "graph [ node [ id 1 ] ]", "b.gml": "graph [ node [ id 1 ] ]"})},
        {"file": zipped({"a.txt": "1 2\n1 3\n", "b.txt": "1 2\n1 4\n"})},
        {"file": npz(edge_index=[[0], [1]]), "features": NODES},
        {"nodes": NODES, "edges": None},
        {"nodes": EDGES, "edges": NODES},
        {"nodes": NODES, "edges": npz(edge_index=[[0], [1]])},
    ],
)
def test_files_that_are_not_one_graph(files):
    assert refusal(**files).code == "wrong_files"


def test_no_path_from_an_archive_reaches_the_disk(tmp_path):
    def write(file):
        with tarfile.open(fileobj=file, mode="w") as archive:
            for name, text in (("../nodes.csv", NODES), (f"{tmp_path}/edges.csv", EDGES)):
                member = tarfile.TarInfo(name)
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
            link = tarfile.TarInfo("features.csv")
            link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "upload")
            archive.addfile(link)

    (path := tmp_path / "upload").write_bytes(written(write))
    files = {"file": UploadedFile(path, "graph.tar")}
    assert_is_sample(read_upload(files, UploadOptions(), Limits(), scratch=tmp_path))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("format_name", ["csv", "parquet", "xlsx", "json", "graphml", "gml", "npz"])
def test_each_limit_is_exact_and_named(format_name):
    nodes, edges = random_tables(0)
    files = WRITERS[format_name](nodes, edges)
    features = 3 if format_name == "npz" else 4
    exact = {"nodes": len(nodes), "edges": len(edges), "features": features, "classes": 3}
    upload(**files, limits={f"max_{name}": count for name, count in exact.items()})
    for name, count in exact.items():
        error = refusal(**files, limits={f"max_{name}": count - 1}, error=TooLargeError)
        assert f"max_{name}" in error.detail


ZEROS = b"0,0\n" * 500_000
TOO_MUCH = [
    ("max_upload_bytes", EDGES * 5000),
    ("max_expanded_bytes", gzip.compress(ZEROS)),
    ("max_expanded_bytes", zipped({"edges.csv": ZEROS})),
    ("max_expanded_bytes", zipped({"xl/workbook.xml": ZEROS})),
    ("max_expanded_bytes", npz(edge_index=np.zeros((2, 200_000), int))),
    ("max_expanded_bytes", pd.DataFrame(0, range(200_000), ["src", "dst"]).to_parquet()),
    ("max_expanded_bytes", {"nodes": [{"id": n, f"key{n}": 1} for n in range(1000)]}),
    ("max_expanded_bytes", zipped({"xl/workbook.xml": '<row r="99999"><c r="XFD99999"/>'})),
    ("max_nodes", npz(edge_index=[[0], [10**15]])),
    ("max_features", {"nodes": [{"id": 1, "features": {"99999999999": 1}}]}),
    ("max_nesting", '{"nodes":' + "[" * 30_000),
    ("max_nesting", "<graphml>" + "<graph>" * 5000),
    ("max_nesting", "graph [" + " a [" * 5000),
    (
        "nested archives",
        zipped({"a": zipped({"b": zipped({"c": zipped({"d": zipped({"e": "1 2"})})})})}),
    ),
]


@pytest.mark.parametrize(("limit", "file"), TOO_MUCH, ids=[limit for limit, _ in TOO_MUCH])
def test_a_small_file_cannot_ask_for_too_much(limit, file):
    limits = {"max_upload_bytes": 100_000, "max_expanded_bytes": 1_000_000}
    assert limit in refusal(file=file, limits=limits, error=TooLargeError).detail


def test_an_archive_of_next_to_nothing_is_stopped_before_the_size_limit(monkeypatch):
    monkeypatch.setattr(archives, "HARMLESS_BYTES", 1000)
    for file in (gzip.compress(ZEROS), zipped({"edges.csv": ZEROS})):
        assert "max_expansion_ratio" in refusal(file=file, error=TooLargeError).detail


def test_a_table_of_very_many_columns_and_few_rows_is_refused():
    names = [f"c{at}" for at in range(10_001)]
    text = ",".join(names) + ("\n" + ",".join("1" * len(names))) * 3
    for nodes in (text, [dict.fromkeys(names, 1)] * 3):
        assert "10,001 columns and 3 rows" in refusal(nodes, error=TooLargeError).detail


def test_a_cell_has_a_limit_wherever_it_lies():
    cell = "x" * (16 * 2**20 + 1)
    late = "id,note\n" + "".join(f"n{at},a\n" for at in range(2000)) + f"last,{cell}\n"
    for nodes in (f"id,note\nn1,{cell}\n", late, [{"id": "n1", "note": cell}]):
        assert "16 MiB" in refusal(nodes, error=TooLargeError).detail


def test_brackets_inside_json_text_are_not_nesting():
    name = '\\"' + "[" * 100
    assert upload(file={"nodes": [{"id": name}]}).graph.ids.to_list() == [name]


def test_blank_rows_do_not_count_against_a_limit():
    assert_is_sample(upload(NODES.replace("n4", "\n" * 2000 + "n4"), limits={"max_nodes": 4}))

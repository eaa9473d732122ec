"""Uploaded files of every format, through to a graph."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.fuzz.target import LIMITS, Target
from steadygraph.config.upload import UploadOptions
from steadygraph.ingest.upload import UploadedFile, read_upload

FIELDS = ("file", "nodes", "features", "labels", "edges")
LAYOUTS = (None, None, "adjacency_list", "adjacency_matrix")
NEXT_FILE = b"\n==== "
"""Divides an input into the members of an archive, each with its name on the rest of that line."""
SEEDS = [
    b'Title\n\nid,f,day,label\n1,"1,234.5",01/02/2024,a\n2,n/a,3 Jan 2024 2:30 PM,b\n(2 rows)\n',
    b"sep=;\nsource;target;amount;type;time\n1;2;1,5;Directed;2024-01-02T03:04:05Z\n",
    b"# from to\n1 2 {'weight': 3}\n2 3 {}\n",
    b"1 2 3 4\n2 3\n3\n",
    b"node,neighbours\n1,2;3\n2,\n",
    b",1,2,3\n1,0,1,2\n2,1,0,0\n3,1,0,0\n",
    b"0 1 0\n1 0 1\n0 1 0\n",
    b"account\n1\n3\n",
    b"id\tv\tw\n1\t(3,[1],[1.5])\t1,2,3\n2\t[1,2,3]\t4,5\n3\t(3,[],[])\t7,8,9,10\n",
    b"%%MatrixMarket matrix coordinate real symmetric\n%\n3 3 2\n2 1 0.5\n3 1 2\n",
    b"%%MatrixMarket matrix array real general\n3 1\n1\n2\n3\n",
    b":ID(A),:ID(A),z:string,v:int[],:LABEL\n1,,01,1;2,B;A\n2,3,02,3;4,A\n",
    b":START_ID(A),:END_ID(B),:TYPE\n1,1,T\n",
    b"_id,_labels,_start,_end,_type\n1,:A:B,,,\n2,:A,,,\n,,1,2,T\n",
    b'{"type":"node","id":"1","labels":["A"]}\n{"label":"T","start":{"id":"1"},"end":{"id":"1"}}',
    b'{"directed":true,"nodes":[{"id":1,"features":{"2":1}},2],"edges":[[1,2,3]],"labels":[1]}',
    b'[{"id":1,"v":{"type":0,"size":2,"indices":[1],"values":[2]}},{"id":2,"t":["a"]}]',
    b'{"1":[2,3],"2":[3],"3":[]}',
    b'{"columns":["id","f"],"index":[0,1],"data":[[1,2],[2,3]]}',
    b'graph [ directed 1 node [ id 1 label "a" v 1 v 2 ] edge [ source 1 target 1 value 2 ] ]',
    b'<graphml><key id="k" attr.name="w"><default>1</default></key><graph edgedefault="directed">'
    b'<node id="1"><data key="k">2</data></node><edge source="1" target="1"/></graph></graphml>',
    b'<gexf><graph><attribute id="0" type="liststring"/><node id="1" start="5"><attvalues>'
    b'<attvalue for="0" value="a|b"/></attvalues></node><edge source="1" target="1" kind="k"/>'
    b"</graph></gexf>",
    b"\n==== n_header.csv\n:ID,f\n==== n.csv\n1,2\n2,3\n==== pays.csv\n1,2\n1,1\n==== bad.txt\n1",
    b"\n==== T_A.txt\n1, 2\n==== T_graph_indicator.txt\n1\n1\n==== T_node_labels.txt\n0\n1",
    b"\n==== edge.csv\n0,1\n==== num-node-list.csv\n2\n==== node-feat.csv\n1\n2\n==== train.csv\n0",
]


def as_file(body: bytes) -> bytes:
    if not body.startswith(NEXT_FILE):
        return body
    buffer = io.BytesIO()
    members = dict(member.partition(b"\n")[::2] for member in body.split(NEXT_FILE)[1:])
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name.decode("latin-1")), content)
    return buffer.getvalue()


def written(write: Callable[[io.BytesIO], Any]) -> bytes:
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def opened(packed: bytes) -> bytes:
    """A zip file as its members, so that changes reach them and do not merely fail a checksum."""
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        names = [name for name in archive.namelist() if "theme" not in name and "doc" not in name]
        return b"".join(NEXT_FILE + name.encode() + b"\n" + archive.read(name) for name in names)


def binary_seeds() -> Iterator[bytes]:
    pairs, x = np.array([[0, 1, 2], [1, 2, 0]]), np.eye(3, dtype=np.float32)
    csr, names, mask = sparse.csr_array(x), np.array(["a", "b", "a"]), np.array([True, False, True])
    arrays: list[dict[str, Any]] = [
        {"x": x, "y": np.array([0, 1, -1]), "train_mask": mask, "edge_weight": x[0]},
        {"ids": np.array(["1", "2", "3"]), "y": names, "edge_type": names, "directed": True},
        {"edge_attr": x, "edge_attr_names": names, "edge_time": pairs[0].astype("datetime64[D]")},
        {"node_type": pairs[0], "node_type_names": names, "node_time": x[0]},
        {f"attr_{part}": getattr(csr, part) for part in ("data", "indices", "indptr", "shape")},
    ]
    for more in arrays:
        np.savez(buffer := io.BytesIO(), edge_index=pairs, **more)
        yield opened(buffer.getvalue())
    yield opened(written(lambda file: sparse.save_npz(file, csr)))
    yield opened(written(lambda file: sparse.save_npz(file, csr.tocoo())))
    yield written(lambda file: np.save(file, x))
    yield written(lambda file: np.save(file, pairs))
    days = [date(2024, 1, day) for day in (1, 2, 3)]
    nodes = pl.DataFrame({"id": [1, 2, 3], "day": days, "label": names})
    nested = nodes.with_columns(v=pl.Series(x.tolist()), s=pl.struct("id"))
    edges = pl.DataFrame({"source": [1, 2], "target": [2, 3], "amount": [1.5, None]})
    for frame in (nested, edges):
        frame.write_parquet(buffer := io.BytesIO(), compression="uncompressed", statistics=False)
        yield buffer.getvalue()
    yield opened(written(nodes.write_excel))
    yield opened(written(edges.write_excel))
    text = edges.write_csv().encode()
    yield from (gzip.compress(text, mtime=0), bz2.compress(text), lzma.compress(text))
    yield from (text.decode().encode("utf-16"), as_file(NEXT_FILE + b"edges.csv\n" + text))
    member = tarfile.TarInfo("g/edges.csv")
    member.size = len(text)
    yield member.tobuf() + text.ljust(1024, b"\0")


def prepare(_: Path) -> Target:
    def run(data: bytes, folder: Path) -> None:
        """The first byte chooses the form field and the layout; the rest is the file."""
        layout, field = divmod(data[0], len(FIELDS))
        (folder / "sent").write_bytes(as_file(data[1:]))
        (folder / "edges").write_text("source,target\n1,2\n2,3\n")
        files = {FIELDS[field]: UploadedFile(folder / "sent", "sent")}
        if FIELDS[field] != "file":
            files.setdefault("edges", UploadedFile(folder / "edges", "edges"))
        read_upload(files, UploadOptions(layout=LAYOUTS[layout % len(LAYOUTS)]), LIMITS)

    seeds = [*SEEDS, *binary_seeds()]
    return Target([bytes([field]) + seed for seed in seeds for field in range(4)], run)

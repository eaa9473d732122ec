"""Coverage-guided fuzzing of the file readers: every upload is read, or clearly refused.

pip install atheris
python -m benchmarks.fuzz_readers --seconds 150 --findings DIR

The run goes on past a finding. It saves one input for each place that raised, and exits with 1.
"""

import argparse
import io
import os
import sys
import tempfile
import time
import traceback
import zipfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["steadygraph.ingest"], enable_loader_override=False):
    from steadygraph.ingest.intake import Intake
    from steadygraph.ingest.readers.gather import gather_tables
    from steadygraph.ingest.upload import UploadedFile, read_upload

from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.errors import InvalidInputError, TooLargeError

LIMITS = Limits(max_nodes=5000, max_edges=5000, max_features=5000, max_expanded_bytes=10**7)
FIELDS = ("file", "nodes", "features", "labels", "edges")
LAYOUTS = (None, None, "adjacency_list", "adjacency_matrix")
NEXT_FILE = b"\n==== "
"""Divides an input into the members of an archive, each with its name on the rest of that line."""
SLOW_SECONDS = 5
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


def read(data: bytes, folder: Path, tables_only: bool) -> None:
    """The first byte chooses the form field and the layout; the rest is the file."""
    layout, field = divmod(data[0], len(FIELDS))
    (folder / "sent").write_bytes(as_file(data[1:]))
    (folder / "edges").write_text("source,target\n1,2\n2,3\n")
    files = {FIELDS[field]: UploadedFile(folder / "sent", "sent")}
    if FIELDS[field] != "file":
        files.setdefault("edges", UploadedFile(folder / "edges", "edges"))
    options = UploadOptions(layout=LAYOUTS[layout % len(LAYOUTS)])
    if tables_only:
        named = {field: [(file.path, file.filename)] for field, file in files.items()}
        gather_tables(named, Intake(options, LIMITS, folder))
    else:
        read_upload(files, options, LIMITS)


def finding(data: bytes, folder: Path, tables_only: bool) -> str | None:
    start = time.process_time()
    try:
        read(data, folder, tables_only)
    except (InvalidInputError, TooLargeError):
        pass
    except BaseException as error:  # A panic in Polars is no Exception.
        own = [at for at in traceback.extract_tb(error.__traceback__) if "ingest" in at.filename]
        place = f"{Path(own[-1].filename).stem}-{own[-1].lineno}" if own else "outside"
        return f"{type(error).__name__}-{place}"
    return "slow" if time.process_time() - start > SLOW_SECONDS else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=150, help="of CPU time")
    parser.add_argument("--findings", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tables-only", action="store_true", help="build no graph: quicker")
    options = parser.parse_args()
    corpus = options.findings / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS):
        for field in range(len(FIELDS) - 1):
            (corpus / f"seed-{number}-{field}").write_bytes(bytes([field]) + seed)
    found: set[str] = set()
    runs, deadline = 0, time.process_time() + options.seconds

    def run(data: bytes) -> None:
        nonlocal runs
        runs += 1
        with tempfile.TemporaryDirectory() as folder:
            name = finding(data, Path(folder), options.tables_only) if data else None
        if name and name not in found:
            found.add(name)
            (options.findings / name).write_bytes(data)
        if time.process_time() > deadline:
            print(f"{runs:,} inputs; findings: {', '.join(sorted(found)) or 'none'}", flush=True)
            os._exit(bool(found))  # libFuzzer takes any other way out for a crash.

    flags = [f"-seed={options.seed}", "-max_len=600", f"-artifact_prefix={options.findings}/"]
    atheris.Setup([sys.argv[0], str(corpus), *flags, "-timeout=120", "-verbosity=0"], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()

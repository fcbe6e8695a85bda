import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rsb.formats.vnncomp import ListedInstance, read_instance_list, write_instance_list, write_result
from rsb.support.errors import InputError

SHARED = Path(__file__).resolve().parents[3] / "shared" / "vnncomp"
CLEAN = "onnx/a.onnx,p 1.vnnlib,116\nonnx/b.onnx,p2.vnnlib,0.5\n"
TITLES = (
    "Network (.onnx),Property (.vnnlib),Timeout (s)",
    "*.onnx;*.vnnlib;s",
    "Instances for a.onnx,,",
    "Instances for a.onnx,,2024-05-01",
    "ACAS Xu benchmark,,2024-05-01",
    "ACAS Xu,benchmark,1 May 2024",
    "ACAS Xu,,2024",
    "VNN-COMP,2024,",
    "2024,5,1",
    "Saved in,C:\\benchmarks",
    "V1,V2,V3",
)
COMMENTS = (
    "#",
    "#easy",
    "# ACAS Xu, benchmark, 2024",
    '"# slow, so left out",,',
    "# a.onnx and p.vnnlib",
    "# network,specification,timeout",
    "#onnx/c.onnx,p.vnnlib,3",
    "  # onnx/c.onnx,p.vnnlib,3",
    "#,onnx/c.onnx,p.vnnlib,3",
    "#\"[('f', 'a.onnx'), ('g', 'b.onnx')]\",p.vnnlib,3",
)


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "instances.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_instance_list(tmp_path / "instances.csv")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "\n" + CLEAN.replace("\n", '\n \n,,\n"";""\n'),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
        "network,specification,timeout\n" + CLEAN,
        "network, specification, timeout,\n" + CLEAN,
        "Netz,Eigenschaft,Zeit\n" + CLEAN,
        "Benchmarks of 2021,,\n\nONNX,VNNLIB,Timeout (s)\n" + CLEAN,
        "timeout;model;property\n116;onnx/a.onnx;p 1.vnnlib\n0.5;onnx/b.onnx;p2.vnnlib\n",
        "id,network,specification,timeout,note\n1,onnx/a.onnx,p 1.vnnlib,116,\n2,onnx/b.onnx,p2.vnnlib,0.5,hard\n",
        *(f"{title}\n{CLEAN}" for title in TITLES),
        "\n".join([*TITLES[1:], TITLES[0], CLEAN]),
        *(f"{comment}\n" + CLEAN.replace("\n", f"\n{comment}\n") for comment in COMMENTS),
        "# timeout,network,property\n116,onnx/a.onnx,p 1.vnnlib\n0.5,onnx/b.onnx,p2.vnnlib\n",
        "# Short times, small networks, easy properties\n" + CLEAN,
        "#,network,specification,timeout\n1,onnx/a.onnx,p 1.vnnlib,116\n2,onnx/b.onnx,p2.vnnlib,0.5\n",
        "".join(f"network,specification,timeout\n{row}\n" for row in CLEAN.splitlines()),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("onnx/", ".\\onnx\\\\"),
    ],
)
def test_list_as_people_save_it(read, tmp_path, text):
    assert read(text) == [
        ListedInstance(tmp_path / "onnx/a.onnx", tmp_path / "p 1.vnnlib", 116.0),
        ListedInstance(tmp_path / "onnx/b.onnx", tmp_path / "p2.vnnlib", 0.5),
    ]


@pytest.mark.parametrize("columns", [None, ["network", "specification", "timeout"], ["a", "b", "c"]])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_list_as_pandas_saves_it(read, columns, index, header, delimiter):
    table = pd.DataFrame([row.split(",") for row in CLEAN.splitlines()], columns=columns)
    text = table.to_csv(sep=delimiter, index=index, header=header)
    assert read(text) == read(CLEAN)
    if columns != ["a", "b", "c"]:
        assert read(text * 2) == read(CLEAN * 2)


@pytest.mark.parametrize("name", ["#1", "#a.onnx", "# a.onnx", "Instances for a.onnx", "a\\b.onnx", "0", "net"])
def test_a_file_that_exists_makes_a_row_whatever_its_name(read, tmp_path, name):
    (tmp_path / name).touch()
    assert read(f"{name},prop,3\n" * 2) == [ListedInstance(tmp_path / name, tmp_path / "prop", 3)] * 2
    with pytest.raises(InputError, match="line 1: expected 3 fields"):
        read(f"{name},,\n{CLEAN}")


@pytest.mark.parametrize("slash", ["\\", "\\\\"])
def test_backslashes_in_the_paths_of_several_networks(read, tmp_path, slash):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/net.onnx.gz").touch()
    (row,) = read(f"[('f', 'onnx{slash}a.onnx'), ('g', 'onnx{slash}net.onnx')],p.vnnlib,9")
    assert row.network == {"f": tmp_path / "onnx/a.onnx", "g": tmp_path / "onnx/net.onnx.gz"}


def test_gzipped_file_stands_in_only_for_a_missing_one(read, tmp_path):
    for name in ("a.onnx", "a.onnx.gz", "p.vnnlib.gz"):
        (tmp_path / name).touch()
    assert read("a.onnx,p.vnnlib,1") == [ListedInstance(tmp_path / "a.onnx", tmp_path / "p.vnnlib.gz", 1.0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.onnx,p.vnnlib\n" + CLEAN, "line 1: expected 3 fields .* found 2"),
        ("a.onnx p.vnnlib 3\n" + CLEAN, "line 1: expected 3 fields .* found 1"),
        ("a.onnx,p.vnnlib,soon\n" + CLEAN, "line 1: the timeout .* 'soon'"),
        ("net,prop,10 sec\n" + CLEAN, "line 1: the timeout .* '10 sec'"),
        (CLEAN + "\nend of list", "line 4: expected 3 fields"),
        (CLEAN + "a.onnx,p.vnnlib,1,5", "line 3: expected 3 fields .* found 4"),
        (CLEAN + 'a.onnx,"p.vnnlib,1\n' + CLEAN, "line 3: expected 3 fields"),
        ("a.onnx;p.vnnlib;1,5", "line 1: the timeout .* '1,5'"),
        *((f"a.onnx,p.vnnlib,{timeout}", "line 1: the timeout") for timeout in ("0", "-1", "nan", "inf")),
        ("a.onnx,,1", "line 1: .* is empty"),
        ("p.vnnlib,a.onnx,1", "line 1: the network must come before"),
        ("network,specification,timeout (min)\n" + CLEAN, "line 1: timeouts must be in seconds"),
        ("network,specification,timeout,note\n" + CLEAN, "line 2: expected 4 fields as in the header"),
        ("", "lists no instances"),
        ("network,specification,timeout\n", "lists no instances"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("utf-16-le"), "line 1: not UTF-8"),
        ("network,specification,timeout\nfirst,second,soon\n" + CLEAN, "line 2: the timeout"),
        ("a.onnx,,\n" + CLEAN, "line 1: expected 3 fields .* if this is a title, start it with '# '"),
        ("my net.onnx,,3\n" + CLEAN, "line 1: .* is empty"),
        ("my net.onnx,my p.vnnlib,2024-05-01\n" + CLEAN, "line 1: the timeout"),
        ('"my net.onnx,p.vnnlib,3"\n' + CLEAN, "line 1: expected 3 fields"),
        ("ACAS Xu,benchmark,2024\n" + CLEAN, "line 1: neither 'ACAS Xu' nor 'benchmark' is a file; if this is a title"),
        ("Netz,Eigenschaft,Zeit (min)\n" + CLEAN, "line 1: timeouts must be in seconds"),
        ("# network,specification,timeout (ms)\n" + CLEAN, "line 1: timeouts must be in seconds"),
        (",0,1,2\n0,a.onnx,p.vnnlib,\n", "line 2: the timeout"),
        (CLEAN + "#N/A,p.vnnlib,3", "line 3: '#N/A' may be a value or start a comment"),
        ("id,network,specification,timeout\n#1,a.onnx,p.vnnlib,3", "line 2: '#1' may be a value or start a comment"),
        (CLEAN + "C:\\nets\\a.onnx,p.vnnlib,3", "line 3: .* absolute Windows path"),
        (CLEAN + "a.onnx,\\\\server\\share\\p.vnnlib,3", "line 3: .* absolute Windows path"),
        (CLEAN + "[('f', 'D:/a.onnx')],p.vnnlib,3", "line 3: .* absolute Windows path"),
    ],
)
def test_malformed_list_is_refused(read, text, message):
    with pytest.raises(InputError, match=rf"instances\.csv[,:] {message}"):
        read(text)


@pytest.mark.parametrize("quote", ['"', ""])
def test_several_networks_in_a_row(read, tmp_path, quote):
    (tmp_path / "b.onnx.gz").touch()
    rows = read(f"{quote}[('f', 'a.onnx'), ('g', 'b.onnx')]{quote},p.vnnlib,9\n")
    assert rows == [ListedInstance({"f": tmp_path / "a.onnx", "g": tmp_path / "b.onnx.gz"}, tmp_path / "p.vnnlib", 9)]
    write_instance_list(tmp_path / "again.csv", rows)
    assert (tmp_path / "again.csv").read_text() == """"[('f', 'a.onnx'), ('g', 'b.onnx.gz')]",p.vnnlib,9\n"""


@pytest.mark.parametrize("field", ["[('f', 'a'), ('f', 'b')]", "[('f', 'a'), ('g', 2)]", "[('f', 'a'), ('g']"])
def test_malformed_networks_in_a_row(read, field):
    with pytest.raises(InputError, match="line 1: several networks must be listed as"):
        read(f'"{field}",p.vnnlib,9')


def test_missing_list_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot be read"):
        read_instance_list(tmp_path / "absent.csv")


def test_written_list_is_relative_and_reads_back(tmp_path):
    instances = [
        ListedInstance(tmp_path / "onnx/a.onnx", tmp_path / "p.vnnlib", 116.0),
        ListedInstance(tmp_path / "b,c;d.onnx", tmp_path / "é;.vnnlib", 0.1 + 0.2),
        ListedInstance(tmp_path / "#1.onnx", tmp_path / "p.vnnlib", 1.0),
    ]
    write_instance_list(tmp_path / "instances.csv", instances)
    assert (tmp_path / "instances.csv").read_bytes().startswith(b"onnx/a.onnx,p.vnnlib,116\n")
    assert read_instance_list(tmp_path / "instances.csv") == instances


@pytest.mark.parametrize("verdict", ["unsat", "timeout", "unknown", "error"])
def test_result_without_a_counterexample(tmp_path, verdict):
    write_result(tmp_path / "result", verdict)
    assert (tmp_path / "result").read_text() == f"{verdict}\n"


def test_result_layout(tmp_path):
    write_result(tmp_path / "result", "sat", np.array([[0.5, -1.0]]), np.array([1e-5]))
    assert (tmp_path / "result").read_text() == "sat\n((X_0 0.5)\n (X_1 -1.0)\n (Y_0 0.00001))\n"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_result_numbers_read_back_exactly(tmp_path, dtype):
    values = (np.random.default_rng(0).normal(size=60) * 10.0 ** np.arange(-30, 30)).astype(dtype)
    write_result(tmp_path / "result", "sat", values[:50], values[50:])
    written = re.findall(r"\([XY]_\d+ ([^)]+)\)", (tmp_path / "result").read_text())
    assert [float(number) for number in written] == values.tolist()


@pytest.mark.parametrize(("verdict", "message"), [("holds", "must be one of"), ("sat", "needs the inputs")])
def test_unusable_result_is_not_written(tmp_path, verdict, message):
    with pytest.raises(ValueError, match=message):
        write_result(tmp_path / "result", verdict)
    assert not (tmp_path / "result").exists()


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the public benchmarks")
def test_public_lists_keep_every_row():
    lists = sorted(SHARED.glob("*/instances.csv"))
    assert lists
    for path in lists:
        instances = read_instance_list(path)
        assert len(instances) == len(path.read_text().split())
        assert all(instance.network.exists() and instance.specification.exists() for instance in instances)


def test_a_damaged_list_gives_rows_or_one_line(tmp_path):
    random, path, outcomes = np.random.default_rng(0), tmp_path / "instances.csv", set()
    for _ in range(400):
        content = bytearray(b'network,specification,timeout\na.onnx,p.vnnlib,30\n"b c.onnx",q.vnnlib,0.5\n')
        for place in random.integers(len(content), size=random.integers(1, 4)):
            content[place] = random.choice(list(b',;\t"\r\n\0\xff -e9/'))
        path.write_bytes(content)
        try:
            outcomes.add(all(0 < row.timeout < np.inf for row in read_instance_list(path)))
        except InputError as error:
            outcomes.add((str(error).startswith(str(path)), "\n" in str(error)))
    assert outcomes == {True, (True, False)}

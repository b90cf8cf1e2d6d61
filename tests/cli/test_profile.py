"""`python -m dpx profile`."""

import json
import subprocess
import sys

import pytest

from dpx.cli import main

SCRIPT = """\
import os, sys
import dpx.tensor as dpt
from beside import SIZE
x = dpt.arange(SIZE, dtype="int32")
print(__name__, sys.argv[1:], int((x + x)[-1]))
os.chdir("/")
"""


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("sys.exit(3)", 3), ("1 / 0", 1)])
def test_a_script_gets_its_table_and_trace_however_it_ends(tmp_path, ending, status):
    (folder := tmp_path / "folder").mkdir()
    (folder / "beside.py").write_text("SIZE = 100")
    (folder / "work.py").write_text(SCRIPT + ending)
    command = [sys.executable, "-m", "dpx", "profile", "folder/work.py", "-o", "1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (status, "__main__ ['-o', '1'] 198\n")
    assert "map_add" in done.stderr and ("ZeroDivisionError" in done.stderr) == (status == 1)
    events = json.loads((tmp_path / "work.trace.json").read_text())["traceEvents"]
    (add,) = (x for x in events if (x.get("cat"), x["name"]) == ("kernel", "map_add"))
    assert (add["args"]["line"], add["args"]["bytes"]) == (f"{folder}/work.py:5", 800)


def test_bad_paths_are_refused_before_the_script_runs(tmp_path, capsys):
    (script := tmp_path / "work.py").write_text("print('ran')")
    for arguments, cause in [
        ([tmp_path / "none.py"], "there is no script"),
        (["-o", script, script], "would overwrite"),
        (["-o", tmp_path / "no/trace.json", script], "No such file"),
    ]:
        assert main(["profile", *map(str, arguments)]) == 1
        shown = capsys.readouterr()
        assert cause in shown.err and not shown.out

"""optrec in users' scripts and across processes."""

import copy
import pickle
import subprocess
import sys

import pytest

import optrec

UNGUARDED = """
import optrec

print("started")
print(optrec.solve("picnic", client="local", threads=1).objective)
"""


def test_a_local_cluster_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    run = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (run.stdout.split(), run.stderr, run.returncode) == (["started", "8.0"], "", 0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_a_used_recommender_can_be_copied(clone):
    recommend = optrec.Recommender(optrec.read("shop").items, optrec.Model.load("win-win", slots=2))
    request = ["P001", "P002", "P003"], [0.9, 0.2, 0.6]
    slate = recommend(*request, budget=20)
    assert slate.items == ["P001", "P003"]
    assert clone(recommend)(*request, budget=20) == slate == recommend(*request, budget=20)

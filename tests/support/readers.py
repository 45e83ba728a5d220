"""Solves an exported file as its recipient would: with default settings, but for the gap."""

import re
import subprocess

import highspy


def highs(path):
    """The optimum, or None if the model is infeasible."""
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("mip_rel_gap", 0.0)
    assert solver.readModel(str(path)) == highspy.HighsStatus.kOk
    solver.run()
    if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return None
    assert solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return solver.getObjectiveValue()


def pulp(path):
    import pulp

    _, problem = pulp.LpProblem.fromMPS(str(path))
    outcome = problem.solve(pulp.HiGHS(msg=False, gapRel=0))
    return (problem.objective.value() or 0) if outcome.has_solution else None


def cbc(path):
    answer = path.with_suffix(".sol")
    log = _run("cbc", path, "-solve", "-solution", answer)
    assert "###" not in log  # how it complains of names, before it drops them all
    first = answer.read_text().partition("\n")[0]
    return None if "infeasible" in first.lower() else float(re.fullmatch(r"Optimal - objective value (.*)", first)[1])


def glpsol(path):
    answer = path.with_suffix(".sol")
    _run("glpsol", "--lp" if path.suffix == ".lp" else "--freemps", path, "-w", answer)
    status, objective = re.search(r"^s mip \d+ \d+ (.) (.*)", answer.read_text(), re.M).groups()
    return {"o": float(objective), "n": None}[status]


def _run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout

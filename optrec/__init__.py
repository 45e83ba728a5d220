"""optrec picks, with proof, the best slate for every customer and the best products to stock."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from optrec.analysis.evaluation.evaluate import Evaluation, evaluate
    from optrec.analysis.explain import explain
    from optrec.analysis.explanation import Explanation
    from optrec.analysis.frontier import frontier
    from optrec.analysis.user_pareto import pareto
    from optrec.core.errors import CheckError, InputError
    from optrec.data.files import read
    from optrec.data.instance import Instance
    from optrec.data.receipts.receipts import Receipts
    from optrec.model.model import Model
    from optrec.reporting.page import Report, report
    from optrec.scoring.calibration import Calibration
    from optrec.scoring.outside_scores import calibrate
    from optrec.scoring.scorer import Scorer
    from optrec.scoring.shop import score
    from optrec.serving.recommender import Recommender, Slate
    from optrec.solving.check_picks import check
    from optrec.solving.export.export import Export, export
    from optrec.solving.export.live import LiveModel, to_pulp, to_pyomo
    from optrec.solving.pipeline import solve
    from optrec.solving.result.result import Interrupted, Result, Verdict

__all__ = [
    "Calibration",
    "CheckError",
    "Evaluation",
    "Explanation",
    "Export",
    "InputError",
    "Instance",
    "Interrupted",
    "LiveModel",
    "Model",
    "Receipts",
    "Recommender",
    "Report",
    "Result",
    "Scorer",
    "Slate",
    "Verdict",
    "calibrate",
    "check",
    "evaluate",
    "explain",
    "export",
    "frontier",
    "pareto",
    "read",
    "report",
    "score",
    "solve",
    "to_pulp",
    "to_pyomo",
]

# Names load on first use, so that `optrec --help` does not wait for pandas.
_HOMES = {
    "analysis.explain": ("explain", "Explanation"),
    "analysis.frontier": ("frontier",),
    "analysis.user_pareto": ("pareto",),
    "solving.check_picks": ("check",),
    "data.files": ("read",),
    "data.instance": ("Instance",),
    "core.errors": ("CheckError", "InputError"),
    "analysis.evaluation.evaluate": ("evaluate", "Evaluation"),
    "solving.export.export": ("Export", "export"),
    "solving.export.live": ("LiveModel", "to_pulp", "to_pyomo"),
    "model.model": ("Model",),
    "solving.pipeline": ("solve",),
    "serving.recommender": ("Recommender", "Slate"),
    "data.receipts.receipts": ("Receipts",),
    "reporting.page": ("report", "Report"),
    "solving.result.result": ("Interrupted", "Result", "Verdict"),
    "scoring.calibration": ("Calibration",),
    "scoring.outside_scores": ("calibrate",),
    "scoring.scorer": ("Scorer",),
    "scoring.shop": ("score",),
}


def __getattr__(name: str) -> Any:
    if name == "synthetic":
        return import_module("optrec.synthetic")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"optrec.{home}"), name)
    raise AttributeError(f"module 'optrec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""optrec picks, with proof, the best slate for every customer and the best products to stock."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from optrec.analysis.explain import explain
    from optrec.analysis.explanation import Explanation
    from optrec.analysis.frontier import frontier
    from optrec.analysis.pareto import pareto
    from optrec.checking import check
    from optrec.data.files import read
    from optrec.data.instance import Instance
    from optrec.errors import CheckError, InputError
    from optrec.evaluation.evaluate import Evaluation, evaluate
    from optrec.handover.export import Export, export
    from optrec.handover.live import LiveModel, to_pulp, to_pyomo
    from optrec.model.model import Model
    from optrec.pipeline import solve
    from optrec.realtime.recommender import Recommender, Slate
    from optrec.receipts.receipts import Receipts
    from optrec.reporting.page import Report, report
    from optrec.result.result import Interrupted, Result, Verdict
    from optrec.scoring.calibration import Calibration
    from optrec.scoring.outside import calibrate
    from optrec.scoring.scorer import Scorer
    from optrec.scoring.shop import score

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
    "analysis.pareto": ("pareto",),
    "checking": ("check",),
    "data.files": ("read",),
    "data.instance": ("Instance",),
    "errors": ("CheckError", "InputError"),
    "evaluation.evaluate": ("evaluate", "Evaluation"),
    "handover.export": ("Export", "export"),
    "handover.live": ("LiveModel", "to_pulp", "to_pyomo"),
    "model.model": ("Model",),
    "pipeline": ("solve",),
    "realtime.recommender": ("Recommender", "Slate"),
    "receipts.receipts": ("Receipts",),
    "reporting.page": ("report", "Report"),
    "result.result": ("Interrupted", "Result", "Verdict"),
    "scoring.calibration": ("Calibration",),
    "scoring.outside": ("calibrate",),
    "scoring.scorer": ("Scorer",),
    "scoring.shop": ("score",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"optrec.{home}"), name)
    raise AttributeError(f"module 'optrec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

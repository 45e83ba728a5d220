"""The ways to score, which share the protocol in `method`."""

from optrec.scoring.methods.als import Als
from optrec.scoring.methods.bestsellers import Bestsellers
from optrec.scoring.methods.blend import Blend
from optrec.scoring.methods.cecf import Cecf
from optrec.scoring.methods.ease import Ease
from optrec.scoring.methods.item_cosine import ItemCosine
from optrec.scoring.methods.method import Method
from optrec.scoring.methods.neighbours import UserNeighbours

BY_NAME: dict[str, type[Method]] = {
    "blend": Blend,
    "ease": Ease,
    "item-cosine": ItemCosine,
    "user-cosine": UserNeighbours,
    "user-pearson": UserNeighbours,
    "cecf-c": Cecf,
    "cecf-nc": Cecf,
    "als": Als,
    "bestsellers": Bestsellers,
}

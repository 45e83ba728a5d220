"""What a page calls a model's rules: by their labels, in place of names and expressions."""

import re
from collections import Counter
from dataclasses import dataclass

from optrec.analysis.what_if import filter_name
from optrec.model.model import Model

_BEFORE_A_NAME = r"^|, |and |limits? |leave |passes "
"""What comes before a rule's name in the reason why a customer is unserved, or in a list of rules."""


@dataclass(frozen=True)
class RuleLabels:
    by_name: dict[str, str]

    @classmethod
    def of(cls, model: Model) -> RuleLabels:
        """Rules that share a label keep their names too, so that a reader can tell them apart."""
        labels = {name: limit.label for name, limit in {**model.limits, **model.terms}.items() if limit.label}
        if model.where is not None and model.where_label:
            labels[filter_name(model)] = model.where_label
        uses = Counter(labels.values())
        labels = {name: label if uses[label] == 1 else f"{label} ({name})" for name, label in labels.items()}
        if model.where is not None and model.where_label:
            labels[model.where.text] = labels[filter_name(model)]
        return cls(labels)

    def __getitem__(self, name: str) -> str:
        """For a cell of a table. The name may be a list of several rules."""
        return self.by_name.get(name) or self.within(name)

    def quoted(self, name: str) -> str:
        """For a sentence."""
        is_a_list = name not in self.by_name and name.endswith(" together")
        return self.within(name) if is_a_list else f"“{self[name]}”"

    def within(self, text: str) -> str:
        """A sentence of optrec's, with each rule in it called by its label."""
        if not self.by_name:
            return text
        longest_first = sorted(self.by_name, key=len, reverse=True)
        any_name = "|".join(map(re.escape, longest_first))
        pattern = rf"(?P<before>{_BEFORE_A_NAME})(?P<name>{any_name})(?=$|[ ,])"
        return re.sub(pattern, lambda match: f"{match['before']}“{self.by_name[match['name']]}”", text)

"""A module for each kind of term. `optrec.model.term` finds them here, so a new one needs no other change."""

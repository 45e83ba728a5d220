"""A module for each kind of limit. `optrec.model.limit` finds them here, so a new one needs no other change."""

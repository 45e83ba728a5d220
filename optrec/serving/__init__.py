"""One user at a time, in microseconds: the batch pipeline, with all that does not change done beforehand."""

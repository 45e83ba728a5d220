"""User-complete parts of an instance, and the workers that map over them: threads or a Dask cluster."""

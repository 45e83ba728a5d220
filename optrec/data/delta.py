"""Opens a Delta Lake table, whose log says which of its files and rows are live."""

import os

import pyarrow as pa

from optrec.core.errors import InputError, missing_extra
from optrec.core.location import Location, RemotePath, in_filesystem
from optrec.data.parquet import Parquet
from optrec.data.table import Table


def open_delta(folder: Location) -> Parquet | Table:
    """The latest version's files or, if it has deletion vectors or column mapping, its rows."""
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError, DeltaProtocolError
    except ImportError as error:
        raise missing_extra("delta", f"{folder} is a Delta Lake table. Reading it") from error
    from pyarrow import fs

    filesystem, root = in_filesystem(folder)
    try:
        if isinstance(folder, RemotePath):
            table = DeltaTable(str(folder), storage_options=_storage_options(folder))
        else:
            table = DeltaTable(folder.absolute())
        try:
            return Parquet(str(folder), table.to_pyarrow_dataset(filesystem=fs.SubTreeFileSystem(root, filesystem)))
        except DeltaProtocolError:  # only deltalake's own engine can apply these features
            return Table.from_arrow(str(folder), pa.table(table.scan()))
    except DeltaError as error:
        raise InputError(f"{folder} cannot be read as a Delta Lake table ({error}). Export it as Parquet.") from error


def _storage_options(folder: RemotePath) -> dict[str, str]:
    """Sends deltalake to the same S3 server as pyarrow. Both take all else from the environment."""
    if not folder.store.startswith("s3:"):
        return {}
    given = folder.settings
    options = {name: given[name] for name in ("region", "access_key_id", "secret_access_key") if name in given}
    endpoint = given.get("endpoint_override") or os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    if endpoint:
        url = endpoint if "://" in endpoint else f"{given.get('scheme', 'https')}://{endpoint}"
        options |= {"endpoint_url": url, "allow_http": str(url.startswith("http:")).lower()}
    return {f"AWS_{name.upper()}": value for name, value in options.items()}

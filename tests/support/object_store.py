"""A moto server on loopback, which stands in for S3."""

import os
import subprocess
import sys
import uuid
from importlib.util import find_spec

import pytest

from optrec.core.location import location

# The server has a process of its own, since pyarrow may wait for it while holding the GIL.
_SERVE = """
import sys
from moto.server import ThreadedMotoServer

server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def s3_server():
    """The server's URL. While it runs, the environment points every S3 client, and every subprocess, at it alone."""
    if find_spec("moto") is None:
        pytest.skip("needs moto")
    settings = {
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([sys.executable, "-c", _SERVE], **pipes) as server:
            endpoint = f"http://127.0.0.1:{int(server.stdout.readline())}"
            patch.setenv("AWS_ENDPOINT_URL", endpoint)
            yield endpoint
            server.terminate()


@pytest.fixture
def bucket(s3_server):
    """A new, empty bucket, as a `RemotePath`. `str(bucket)` is its URL."""
    from pyarrow.fs import S3FileSystem

    name = f"test-{uuid.uuid4().hex[:12]}"
    S3FileSystem(endpoint_override=s3_server, region="us-east-1", allow_bucket_creation=True).create_dir(name)
    return location(f"s3://{name}")


def upload(folder, destination):
    """Copies a local folder's files to a place in the bucket, and returns that place's URL."""
    for file in folder.rglob("*"):
        if file.is_file():
            (destination / file.relative_to(folder).as_posix()).write_bytes(file.read_bytes())
    return str(destination)

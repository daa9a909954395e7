import json
import subprocess
from collections.abc import Iterator

import pytest


def run(*argv: str) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Puts the Slurm commands of a new cluster on PATH."""
    directory = str(tmp_path_factory.mktemp("cluster"))
    run("skerry", "sandbox", "start", "--nodes=2", "--gpus=2", directory)
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in json.loads(run("skerry", "sandbox", "env", "--json", directory)).items():
                patch.setenv(name, value)
            yield
    finally:
        run("skerry", "sandbox", "stop", directory)


def test_a_job_gets_its_gpus(cluster: None) -> None:
    assert run("srun", "--gpus=2", "--nodes=1", "printenv", "SLURM_GPUS_ON_NODE") == "2\n"

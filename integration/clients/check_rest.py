"""Drives the REST routes with openapi-slurm, a generated client that checks every answer against Slurm's schema.

Usage: check_rest.py URL, with $SLURM_JWT set, on a cluster with a reservation and a licence named solver.
"""

import os
import sys
import time
from typing import Any

import openapi_slurm
from openapi_slurm.exceptions import NotFoundException
from openapi_slurm.models import V0041JobDescMsg, V0041JobSubmitReq


def await_state(slurm: Any, job_id: str, state: str) -> Any:
    deadline = time.monotonic() + 60
    while True:
        job = slurm.slurm_v0041_get_job(job_id).jobs[0]
        if job.job_state == [state]:
            return job
        assert time.monotonic() < deadline, job.job_state
        time.sleep(0.1)


def submit(slurm: Any, script: str, **fields: Any) -> str:
    description = V0041JobDescMsg.from_dict(
        {
            "script": "#!/bin/sh\n" + script,
            "current_working_directory": os.getcwd(),
            "environment": ["PATH=" + os.environ["PATH"]],
            **fields,
        }
    )
    answer = slurm.slurm_v0041_post_job_submit(V0041JobSubmitReq(job=description))
    assert not answer.warnings, answer.warnings
    return str(answer.job_id)


def check_cluster(slurm: Any) -> None:
    assert slurm.slurm_v0041_get_ping().pings[0].pinged == "UP"
    assert slurm.slurm_v0041_get_nodes().nodes[0].name == "n1"
    assert slurm.slurm_v0041_get_node("n2").nodes[0].cpus == 8
    assert slurm.slurm_v0041_get_partitions().partitions[0].nodes.total == 2
    assert slurm.slurm_v0041_get_reservations().reservations[0].node_list == "n2"
    assert slurm.slurm_v0041_get_licenses().licenses[0].used == 1
    assert slurm.slurm_v0041_get_shares().shares.shares[0].name == "root"
    assert slurm.slurm_v0041_get_diag().statistics.jobs_running == 1


def main() -> None:
    configuration = openapi_slurm.Configuration(host=sys.argv[1], access_token=os.environ["SLURM_JWT"])
    client = openapi_slurm.ApiClient(configuration)
    slurm = openapi_slurm.SlurmApi(client)
    history = openapi_slurm.SlurmdbApi(client)

    failed = submit(slurm, "srun true; exit 3", tasks=2, time_limit={"set": True, "number": 5})
    assert await_state(slurm, failed, "FAILED").exit_code.return_code.number == 3

    held = submit(slurm, "sleep 600", hold=True, licenses="solver", time_limit={"set": True, "number": 5})
    submit(slurm, "true", hold=True, array="1-3")
    assert len(slurm.slurm_v0041_get_jobs().jobs) == 3
    slurm.slurm_v0041_post_job(held, V0041JobDescMsg(comment="released", hold=False))
    assert await_state(slurm, held, "RUNNING").comment == "released"
    check_cluster(slurm)
    slurm.slurm_v0041_delete_job(held)
    await_state(slurm, held, "CANCELLED")

    steps = history.slurmdb_v0041_get_job(failed).jobs[0].steps
    assert [step.step.name for step in steps] == ["batch", "true"], steps
    cancelled = history.slurmdb_v0041_get_jobs(state="CANCELLED", start_time="now-1hour").jobs
    assert [str(job.job_id) for job in cancelled] == [held], cancelled
    try:
        slurm.slurm_v0041_get_job("999")
    except NotFoundException as error:
        assert "Invalid job id specified" in error.body, error
    else:
        raise AssertionError("an unknown job was found")
    print("all passed")


main()

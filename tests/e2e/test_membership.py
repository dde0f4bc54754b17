"""Which rank of which job each process is, going by the variables that launchers set."""

import pytest
from harness import PEAKLINE, PYTHON, execute, only, profile, script
from samples import pick, report


def slurm(rank, size=4):
    names = "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"
    return dict(zip(names, ["12", "3", str(rank), str(size)], strict=True))


def bare(rank):
    return {"RANK": str(rank), "WORLD_SIZE": "4", "MASTER_ADDR": "head", "MASTER_PORT": "9"}


@pytest.mark.parametrize(
    ("variables", "job"),
    [
        (slurm, "slurm 12.3"),
        (lambda rank: slurm(rank) | {"SLURM_RESTART_COUNT": "2"}, "slurm 12.3, restart 2"),
        (bare, "master head:9"),
        (lambda rank: bare(rank) | {"TORCHELASTIC_RUN_ID": "none"}, "master head:9"),
        (lambda rank: bare(rank) | {"RAY_JOB_ID": "07"}, "ray 07"),
        (lambda rank: {"PMI_RANK": str(rank), "PMI_SIZE": "4"}, None),
        (
            lambda rank: slurm(0, 1) | bare(rank) | {"TORCHELASTIC_RUN_ID": "a"},
            "slurm 12, torchrun a",
        ),
        (
            lambda rank: (
                slurm(0, 1)
                | {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "4"}
                | {"PMIX_NAMESPACE": "77"}
            ),
            "slurm 12, mpi 77",
        ),
    ],
)
def test_under_a_launcher(variables, job):
    both = " & ".join(
        "env " + " ".join(map("=".join, variables(rank).items())) + ' "$0" run -o out/ sleep 0.3'
        for rank in (0, 2)
    )
    execute("sh", "-c", both + "; wait", PEAKLINE)
    merged = only(report("out")["jobs"])
    assert (merged.get("id"), merged["world_size"], merged["missing_ranks"]) == (job, 4, [1, 3])


@pytest.mark.parametrize(
    "variables",
    [
        {"RANK": "1"},
        {"RANK": "-1", "WORLD_SIZE": "2"},
        {"PMI_RANK": "first"},
        {"PMI_RANK": "9" * 200},
        slurm(0) | {"SLURM_STEP_ID": "4294967290"},  # An interactive shell.
    ],
)
def test_what_is_no_rank(variables):
    assert "rank" not in profile("true", env=variables).root


LAUNCHER = """
    import os, subprocess, sys
    if len(sys.argv) > 1:
        subprocess.run(["sleep", f"0.0{os.environ['RANK']}"])
    else:
        for rank in "45":
            place = {"RANK": rank, "WORLD_SIZE": "8", "TORCHELASTIC_RUN_ID": "a"}
            subprocess.run([sys.executable, __file__, "worker"], env=os.environ | place)
"""


def test_inner_launcher_gives_the_ranks_and_children_belong_to_theirs():
    answer = profile(PYTHON, script(LAUNCHER), env=slurm(1, 2))
    ranks = {row["command"].split()[-1]: row.get("rank") for row in answer["processes"]}
    assert (ranks["job.py"], ranks["0.04"], ranks["0.05"]) == (None, 4, 5)
    job = only(answer["jobs"])
    assert (job["world_size"], sorted(pick(job["ranks"], "rank"))) == (8, [4, 5])
    assert all(answer.process(row["pid"])["command"].endswith("worker") for row in job["ranks"])


SPAWNER = """
    import os
    for rank in "01":
        if not os.fork():
            os.environ.update(RANK=rank, WORLD_SIZE="2")
            os._exit(0)
        os.wait()
"""


def test_rank_that_a_process_gives_itself():
    answer = profile(PYTHON, script(SPAWNER))
    assert "rank" not in answer.root
    assert sorted(pick(only(answer["jobs"])["ranks"], "rank")) == [0, 1]

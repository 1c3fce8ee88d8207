"""A real, throw-away SLURM on this machine: a `cpu` partition, and a `gpu` one of two nodes with two pretend
GPUs each. A job in `urgent` pre-empts, and cancels, those in `gpu`.

SLURM listens on every address, so it runs in a network namespace that has only a loopback interface.
Its jobs therefore have no network.
"""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PACKAGES = "slurmctld slurmd slurm-client munge iproute2 util-linux"
SYSTEM_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/%n.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=500
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
MinJobAge=3600
KillWait=5
GresTypes=gpu
NodeName=DEFAULT CPUs=16 RealMemory=128000
NodeName=cpu1 NodeHostname={host} NodeAddr=127.0.0.1 Port=6820
NodeName=gpu1 NodeHostname={host} NodeAddr=127.0.0.1 Port=6821 Gres=gpu:pretend:2
NodeName=gpu2 NodeHostname={host} NodeAddr=127.0.0.1 Port=6822 Gres=gpu:pretend:2
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=urgent Nodes=gpu[1-2] MaxTime=7-0 PriorityTier=2
PartitionName=cpu Nodes=cpu1 Default=YES MaxTime=7-0
PartitionName=gpu Nodes=gpu[1-2] MaxTime=7-0
"""


def why_not():
    """The reason that no cluster can start here, or None."""
    tools = ("munged", "mungekey", "slurmctld", "slurmd", "sbatch", "ip", "unshare", "nsenter")
    if not all(shutil.which(tool, path=SYSTEM_PATH) for tool in tools):
        return f"SLURM is not installed (Debian: {PACKAGES})"
    if os.geteuid() or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        return "a test cluster needs root, and the right to make a network namespace"
    return None


def wait_for(condition, seconds=60, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(pause)
    return value


@contextmanager
def local_cluster():
    """Yields the environment in which sbatch and the other clients reach it."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        home.chmod(0o755)
        variables = {
            **os.environ,
            "PATH": f"{home}/bin:{SYSTEM_PATH}",
            "SLURM_CONF": f"{home}/slurm.conf",
        }

        def daemon(*command):
            log = stack.enter_context((home / "daemons.log").open("ab"))
            process = subprocess.Popen(
                command, env=variables, cwd=home, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            stack.callback(lambda: (process.terminate(), process.wait(30)))
            return process

        def ask(*command):
            return subprocess.run(
                command, env=variables, capture_output=True, text=True
            ).stdout.split()

        for name in ("bin", "state", "spool-cpu1", "spool-gpu1", "spool-gpu2"):
            (home / name).mkdir()
        (home / "slurm.conf").write_text(
            CONFIG.format(home=home, host=socket.gethostname().split(".")[0])
        )
        (home / "gres.conf").write_text(
            f"AutoDetect=off\nNodeName=gpu[1-2] Name=gpu Type=pretend File={home}/gpu[0-1]\n"
        )
        (home / "gpu0").symlink_to("/dev/null")
        (home / "gpu1").symlink_to("/dev/zero")
        ask("mungekey", "--create", f"--keyfile={home}/munge.key")
        # getaddrinfo does not count 127.0.0.1 as an address, hence the second.
        network = 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec "$@"'
        files = [
            f"--{flag}={home}/munge.{name}"
            for flag, name in (
                ("key-file", "key"),
                ("socket", "socket"),
                ("pid-file", "pid"),
                ("seed-file", "seed"),
            )
        ]
        munge = daemon(
            "unshare",
            "--net",
            "sh",
            "-c",
            network,
            "sh",
            "munged",
            "--foreground",
            "--force",
            *files,
        )
        wait_for((home / "munge.socket").exists)
        enter = ["nsenter", f"--net=/proc/{munge.pid}/ns/net"]
        for client in (
            "sbatch",
            "srun",
            "squeue",
            "scancel",
            "scontrol",
            "sinfo",
            "sacct",
            "sacctmgr",
        ):
            # Snakemake drops SLURM_* variables before it calls these, so each sets its own.
            real = shutil.which(client, path=SYSTEM_PATH)
            (home / "bin" / client).write_text(
                f'#!/bin/sh\nSLURM_CONF={home}/slurm.conf exec {" ".join(enter)} {real} "$@"\n'
            )
            (home / "bin" / client).chmod(0o755)
        daemon(*enter, "slurmctld", "-D", "-c")
        wait_for(lambda: "UP" in ask("scontrol", "ping"))
        for node in ("cpu1", "gpu1", "gpu2"):
            daemon(*enter, "slurmd", "-D", "-c", "-N", node)
        wait_for(lambda: ask("sinfo", "-h", "-o", "%T:%D") == ["idle:3"])
        try:
            yield variables
        finally:
            if left := ask("squeue", "-h", "-o", "%i"):
                ask("scancel", *left)
                wait_for(lambda: not ask("squeue", "-h", "-o", "%i"))

"""A real, throw-away SLURM on this machine.

It has a `cpu` partition, and a `gpu` partition of two nodes with two pretend GPUs each. A job in
`urgent` pre-empts, and so cancels, those in `gpu`. SLURM listens on every address, so it runs in a
network namespace that has only a loopback interface. Its jobs therefore have no network.
"""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PACKAGES = "slurmctld slurmd slurm-client munge iproute2 util-linux"
TOOLS = ("munged", "mungekey", "slurmctld", "slurmd", "sbatch", "ip", "unshare", "nsenter")
CLIENTS = ("sbatch", "srun", "squeue", "scancel", "scontrol", "sinfo", "sacct", "sacctmgr")
NODES = ("cpu1", "gpu1", "gpu2")
SYSTEM_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
# getaddrinfo does not count 127.0.0.1 as an address, so the interface gets a second one.
WITH_LOOPBACK = 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec "$@"'
REQUEUE_SECONDS = 15  # for which a requeued job is held back. SLURM's default is 120
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire={requeue_seconds}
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
MinJobAge={remembered_seconds}
MessageTimeout=5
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
    """Returns the reason why no cluster can start here, or None."""
    if not all(shutil.which(tool, path=SYSTEM_PATH) for tool in TOOLS):
        return f"SLURM is not installed (Debian: {PACKAGES})"
    if os.geteuid() or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        return "a test cluster needs root, and the right to make a network namespace"
    return None


def wait_for(condition, seconds=120, pause=0.2):
    """Returns the condition's value as soon as it is true."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(pause)
    return value


class Cluster:
    def __init__(self, home):
        self.home = home
        # In this environment, sbatch and the other clients reach the cluster.
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.variables["PATH"] = f"{home}/bin:{SYSTEM_PATH}"
        self.variables["SLURM_CONF"] = f"{home}/slurm.conf"
        self.controller = None
        self.start_controller = None

    def call(self, *command, check=True, cwd=None):
        options = {"env": self.variables, "cwd": cwd or self.home, "check": check}
        return subprocess.run(command, capture_output=True, text=True, **options).stdout.strip()

    def submit(self, *arguments, cwd=None):
        """Returns the new job's id."""
        return self.call("sbatch", "--parsable", *arguments, cwd=cwd)

    def queue(self, *filters):
        """Returns the ids of the jobs that wait or run."""
        return self.call("squeue", "--noheader", "--format=%i", *filters).split()

    def describe(self, *job):
        """Returns a line on the job, or on each job that the cluster has seen."""
        return self.call("scontrol", "--oneliner", "show", "job", *job)

    def restarts(self, job):
        return int(re.search(r"Restarts=(\d+)", self.describe(job))[1])

    @contextmanager
    def down(self):
        """Stops the controller for a while. The jobs that run go on."""
        self.controller.terminate()
        self.controller.wait()
        try:
            yield
        finally:
            self.start_controller()


@contextmanager
def local_cluster(remembered_seconds=3600):
    """SLURM lists a job for so long after its end. Its own default is 300."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        cluster = Cluster(home)
        log = stack.enter_context((home / "daemons.log").open("ab"))

        def start_daemon(*command):
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(command, env=cluster.variables, cwd=home, **streams)
            stack.callback(process.wait, 30)
            stack.callback(process.terminate)
            return process

        _write_settings(cluster, remembered_seconds)
        munge = start_daemon(
            *("unshare", "--net", "sh", "-c", WITH_LOOPBACK, "sh"),
            *("munged", "--foreground", "--force"),
            f"--key-file={home}/munge.key",
            f"--socket={home}/munge.socket",
            f"--pid-file={home}/munge.pid",
            f"--seed-file={home}/munge.seed",
        )
        wait_for((home / "munge.socket").exists)
        in_namespace = ["nsenter", f"--net=/proc/{munge.pid}/ns/net"]
        _wrap_clients(home, in_namespace)

        def start_controller(*options):
            cluster.controller = start_daemon(*in_namespace, "slurmctld", "-D", *options)
            wait_for(lambda: "UP" in cluster.call("scontrol", "ping", check=False).split())

        cluster.start_controller = start_controller
        start_controller("-c")
        for node in NODES:
            start_daemon(*in_namespace, "slurmd", "-D", "-c", "-N", node)
        wait_for(lambda: cluster.call("sinfo", "-h", "-o", "%T:%D", check=False) == "idle:3")
        try:
            yield cluster
        finally:
            if left := cluster.queue():
                cluster.call("scancel", *left, check=False)
                wait_for(lambda: not cluster.queue())


def _write_settings(cluster, remembered_seconds):
    home = cluster.home
    home.chmod(0o755)
    for name in ("bin", "state", *(f"spool-{node}" for node in NODES)):
        (home / name).mkdir()
    host = socket.gethostname().split(".")[0]
    times = {"requeue_seconds": REQUEUE_SECONDS, "remembered_seconds": remembered_seconds}
    (home / "slurm.conf").write_text(CONFIG.format(home=home, host=host, **times))
    (home / "gres.conf").write_text(
        f"AutoDetect=off\nNodeName=gpu[1-2] Name=gpu Type=pretend File={home}/gpu[0-1]\n"
    )
    (home / "gpu0").symlink_to("/dev/null")
    (home / "gpu1").symlink_to("/dev/zero")
    cluster.call("mungekey", "--create", f"--keyfile={home}/munge.key")


def _wrap_clients(home, in_namespace):
    """As on some real sites, a client finds the cluster only if SLURM_CONF has been kept."""
    for client in CLIENTS:
        command = " ".join([*in_namespace, shutil.which(client, path=SYSTEM_PATH)])
        wrapper = home / "bin" / client
        wrapper.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        wrapper.chmod(0o755)

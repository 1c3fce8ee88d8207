"""An engine that has already imported torch and its trainer's libraries, and forks for each job.

A toy job spends four fifths of its time on those imports. The tests name this engine as their
`engine.python`. Snakemake still starts every job, and every job still runs the run's own copy of
the package in a process of its own, which gets none of the job's signals and dies with it.

The tests import this file, and start it as the server and as each job's client.
"""

import json
import os
import signal
import socket
import sys
from contextlib import contextmanager

JOB_MODULE = "spa_nmt.pipeline.stages"
LIBRARIES = (
    "torch._dynamo tensorboardX h5py jinja2 yaml "
    "matplotlib.figure matplotlib.backends.backend_pdf sacrebleu sacremoses safetensors.torch "
    "babel filelock huggingface_hub tabulate"
).split()
FAIRSEQ_LIBRARIES = ["fairseq.options", "fairseq.tasks", "fairseq.trainer"]
LLM_LIBRARIES = [
    "accelerate",
    "peft",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.qwen3.modeling_qwen3",
    "transformers.models.t5.modeling_t5",
]
STANDARD_STREAMS = [0, 1, 2]
MOST_REQUEST_BYTES = 1 << 17


@contextmanager
def warm_engine(real_python):
    """Yields a program that stands in for the engine's Python."""
    import shlex
    import subprocess
    import tempfile
    from pathlib import Path

    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONUTF8": "1"}
    with (
        tempfile.TemporaryDirectory(prefix="engine") as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
    ):
        address = f"{folder}/socket"
        listener.bind(address)
        listener.listen(64)  # jobs wait here while the server imports
        client = shlex.join([str(real_python), "-IS", __file__, address])
        program = Path(folder, "python")
        program.write_text(
            f'#!/bin/sh\n[ "$2" != {JOB_MODULE} ] || exec {client} "$@"\n'
            f'exec {shlex.quote(str(real_python))} "$@"\n'
        )
        program.chmod(0o755)
        server = subprocess.Popen([real_python, __file__], stdin=listener, env=variables)
        listener.close()  # so that jobs fail, and do not wait, if the server dies
        try:
            yield program
        finally:
            server.kill()
            server.wait()


def serve():
    import gc
    import importlib.util

    del sys.path[0]  # the tests' folder, which a real job does not see
    gc.disable()
    has_fairseq = importlib.util.find_spec("fairseq")
    for name in (FAIRSEQ_LIBRARIES if has_fairseq else LLM_LIBRARIES) + LIBRARIES:
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.socket(fileno=os.dup(0))
    while True:
        connection, _ = listener.accept()
        with connection:
            if os.fork() == 0:
                listener.close()
                try:
                    run_job(connection)
                finally:
                    os._exit(0)


def run_job(connection):
    """Takes on the client's streams, folder and environment, and answers with an exit status."""
    import gc
    import runpy
    import threading
    import traceback

    def die_with_client():
        connection.recv(1)
        os.kill(os.getpid(), signal.SIGKILL)

    message, streams, _, _ = socket.recv_fds(connection, MOST_REQUEST_BYTES, len(STANDARD_STREAMS))
    request = json.loads(message)
    for received, standard in zip(streams, STANDARD_STREAMS, strict=True):
        os.dup2(received, standard)
        os.close(received)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["variables"])
    sys.path.insert(0, os.environ["PYTHONPATH"])
    sys.argv = request["arguments"]
    sys.dont_write_bytecode = False
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    gc.enable()
    threading.Thread(target=die_with_client, daemon=True).start()
    status = 1
    try:
        runpy.run_module(JOB_MODULE, run_name="__main__")
    except SystemExit as ending:
        status = ending.code
    except Exception:
        traceback.print_exc()
    sys.stdout.flush()
    sys.stderr.flush()
    connection.send(str(status).encode())


def ask(address, arguments):
    """Has the server run a job, and returns its exit status."""
    request = {"arguments": arguments, "folder": os.getcwd(), "variables": dict(os.environ)}
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.connect(address)
        socket.send_fds(connection, [json.dumps(request).encode()], STANDARD_STREAMS)
        return int(connection.recv(16) or 1)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        serve()
    else:
        _, server_address, _dash_m, *job_arguments = sys.argv
        sys.exit(ask(server_address, job_arguments))

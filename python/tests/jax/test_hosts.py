"""Jobs of several processes. Each has a network of its own, so nothing here can reach or be reached."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import os, signal, sys, threading, time, jax, jax.numpy as jnp, numpy as np, pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

rank, count, address = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3] + ":47001"
jax.distributed.initialize(
    address, count, rank, cluster_detection_method="deactivate", coordinator_bind_address=address,
    heartbeat_timeout_seconds=20,
)
assert "wootz" in jax.devices()[0].client.platform_version
rows = NamedSharding(Mesh(np.array(jax.devices()), "i"), P("i"))
FAILURES = (jax.errors.JaxRuntimeError, ValueError)

def mapped(body):
    return jax.jit(jax.shard_map(body, mesh=rows.mesh, in_specs=P("i"), out_specs=P("i"), check_vma=False))

def from_local(*values):
    return jax.make_array_from_process_local_data(rows, np.float32(values))

def local(array):
    return np.concatenate([shard.data for shard in array.addressable_shards]).tolist()
"""

# Gloo listens on the address of the host's name.
ON_LOOPBACK = """
ip link set lo up && hostname localhost
for rank in $(seq 0 $((COUNT - 1))); do
    timeout -s KILL 100 "$PYTHON" job.py $rank $COUNT 127.0.0.1 >$rank.out 2>$rank.err && echo $rank &
done
wait
"""

ON_A_BRIDGE = """
mount -t tmpfs tmpfs /run
ip link add bridge0 type bridge && ip link set bridge0 up
for rank in $(seq 0 $((COUNT - 1))); do
    address=10.0.0.$((rank + 1))
    ip netns add host$rank
    ip link add port$rank type veth peer name eth0 netns host$rank
    ip link set port$rank master bridge0 up
    ip -n host$rank address add $address/24 dev eth0
    ip -n host$rank link set eth0 up && ip -n host$rank link set lo up
    nsenter --net=/run/netns/host$rank unshare --uts sh -c "hostname $address && exec \\"\\$@\\"" sh \\
        timeout -s KILL 100 "$PYTHON" job.py $rank $COUNT 10.0.0.1 >$rank.out 2>$rank.err && echo $rank &
done
wait
"""


def run_job(folder, script, *, processes, devices, network=ON_LOOPBACK):
    """The ranks that succeeded, and what each process wrote to its two streams."""
    (folder / "job.py").write_text(PRELUDE + textwrap.dedent(script))
    variables = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    variables |= {"COUNT": str(processes), "PYTHON": sys.executable, "JAX_NUM_CPU_DEVICES": str(devices)}
    variables["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    command = ["unshare", "--map-root-user", "--net", "--uts", "--mount", "sh", "-ec", network]
    succeeded = subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.PIPE, check=True).stdout

    def lines(name):
        return [line for line in (folder / name).read_text().splitlines() if not line.startswith("[Gloo]")]

    streams = ([lines(f"{rank}.{stream}") for rank in range(processes)] for stream in ["out", "err"])
    return sorted(map(int, succeeded.split())), *streams


def test_values_and_shardings_are_xlas_and_the_exit_is_quiet(tmp_path):
    script = """
        from jax.experimental import multihost_utils
        from sharded_programs import PROGRAMS, compare

        assert (jax.process_index(), jax.local_device_count(), jax.device_count()) == (rank, 2, 4)
        for name in PROGRAMS:
            # It reads a value that is in both processes.
            if name != "checked":
                compare(name)
        assert multihost_utils.process_allgather(np.int32([rank, 5])).tolist() == [[0, 5], [1, 5]]
        assert multihost_utils.broadcast_one_to_all(np.int32(rank + 7)) == 7
        assert jax.pmap(lambda v: lax.psum(v, "i"), "i")(np.arange(2) + 2 * rank).tolist() == [6, 6]
        assert jnp.arange(3).sum() == 3
        multihost_utils.sync_global_devices("the end")
    """
    succeeded, _, errors = run_job(tmp_path, script, processes=2, devices=2)
    assert (succeeded, errors) == ([0, 1], [[], []])


@pytest.mark.slow
def test_a_failure_in_one_process_releases_the_others_and_the_next_call_works(tmp_path):
    script = """
        import contextlib, logging
        from jax.experimental import io_callback
        logging.disable(logging.ERROR)
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def picky(v):
            assert v[0] >= 0, "no negatives"
            return v

        def fails_if(condition, text):
            return pytest.raises(FAILURES, match=text) if condition else contextlib.nullcontext()

        before = mapped(lambda v: lax.psum(io_callback(picky, v, v), "i"))
        after = mapped(lambda v: io_callback(picky, v, v + 0 * lax.psum(v, "i")))
        for failing in [0, 2, 2]:
            with fails_if(True, "no negatives" if rank == failing else "in another process"):
                before(from_local(-1 if rank == failing else 1))
            with fails_if(rank == failing, "no negatives"):
                after(from_local(-1 if rank == failing else 1))
        assert local(before(from_local(rank))) == [3]

        ring = [(n, (n + 1) % 3) for n in range(3)]
        spin = mapped(lambda v: lax.while_loop(lambda v: v[0] > 0, lambda v: lax.ppermute(v, "i", ring), v))
        long = np.zeros(50_000)
        spin(from_local(*long))
        if rank == 1:
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt) if rank == 1 else fails_if(True, "in another process"):
            spin(from_local(*long + 1))
        assert local(before(from_local(rank + 1))) == [6]

        # Nobody will ever hear of this one.
        with fails_if(rank == 1, "no negatives"):
            after(from_local(-1 if rank == 1 else 1))
    """
    succeeded, _, errors = run_job(tmp_path, script, processes=3, devices=1)
    assert (succeeded, errors) == ([0, 1, 2], [[], [], []])


@pytest.mark.slow
def test_the_rest_get_an_error_when_one_of_four_hosts_is_killed(tmp_path):
    script = """
        spin = mapped(lambda v: lax.while_loop(lambda v: v[0] > 0, lambda v: lax.pmax(v, "i"), v))
        total = mapped(lambda v: lax.psum(v, "i"))
        print(local(total(from_local(rank))), local(spin(from_local(0))), flush=True)
        if rank == 2:
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGKILL)).start()
        start = time.monotonic()
        for attempt in range(2):
            with pytest.raises(FAILURES):
                spin(from_local(1))
        print("released", time.monotonic() - start < 15, flush=True)
        # The coordinator is in the first process, and JAX ends any process that loses it.
        time.sleep(3 * (rank == 0))
        os._exit(0)
    """
    succeeded, outputs, errors = run_job(tmp_path, script, processes=4, devices=1, network=ON_A_BRIDGE)
    assert succeeded == [0, 1, 3], errors
    assert outputs == [["[6.0] [0.0]", *["released True"] * (rank != 2)] for rank in range(4)]

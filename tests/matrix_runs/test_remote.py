"""xdist's remote workers, against an sshd that the test starts on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kernelmatrix._base.paths import cache_root
from kernelmatrix._device.context import Context
from support.cli import SMOKE, kernelmatrix, patched_kernel, verdicts


@pytest.fixture
def remote(tmp_path):
    """Gives the --tx specification of a machine with a folder and a cache of its own."""
    sshd = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")
    if not sshd or not shutil.which("ssh"):
        assert os.environ.get("CI") != "true", "CI installs OpenSSH"
        pytest.skip("OpenSSH's server is absent")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = [
        f"ListenAddress=127.0.0.1:{port}",
        f"HostKey={tmp_path}/host",
        f"AuthorizedKeysFile={tmp_path}/user.pub",
    ]
    settings += ["StrictModes=no", "PasswordAuthentication=no", "PidFile=none", "UsePAM=yes"]
    server = subprocess.Popen([sshd, "-D", "-f", os.devnull, *(f"-o{setting}" for setting in settings)])
    for _ in range(200):
        with socket.socket() as client:
            if not client.connect_ex(("127.0.0.1", port)):
                break
        time.sleep(0.05)
    (tmp_path / "ssh_config").write_text(
        f"Host *\nHostName 127.0.0.1\nPort {port}\nIdentityFile {tmp_path}/user\nBatchMode yes\nLogLevel ERROR\n"
        f"StrictHostKeyChecking no\nUserKnownHostsFile {os.devnull}\n"
    )
    Context("gfx942").prepare()

    def machine(name, python=sys.executable):
        home = tmp_path / name
        shutil.copytree(cache_root() / "emulator", home / "cache/emulator")  # spares it the emulator's build
        place = f"chdir={home}//env:KERNELMATRIX_CACHE={home}/cache"
        return f"ssh={name}//ssh_config={tmp_path}/ssh_config//python={python}//{place}"

    yield machine
    server.terminate()
    server.wait()


LOGGING = """
from pathlib import Path
from kernelmatrix._ops.pool.operation import Pool

class Logging(Pool):
    def reference(self, *arguments):
        Path("ran-here").touch()
        return super().reference(*arguments)

operation = Logging()
"""


def test_two_machines_give_the_results_of_one_and_are_sent_no_files(tmp_path, remote):
    work = tmp_path / "work"
    patched_kernel(work)
    shutil.copy(SMOKE, work / "my.json")
    (work / "logging_op.py").write_text(LOGGING)
    # None of these relative paths leads anywhere from the workers' folders.
    run = "test", "--config", "my.json", "--kernel", "pool/pool.hip", "--operation", "logging_op.py"
    done = kernelmatrix(*run, "--tx", remote("a"), "--tx", remote("b"), "--out", "far", cwd=work)
    assert "ran on the emulator" in done.stdout
    assert not (work / "ran-here").exists()
    for name in "ab":
        assert {path.name for path in (tmp_path / name).iterdir()} == {"cache", "ran-here"}
    kernelmatrix(*run, "-j", 1, "--out", "near", cwd=work)
    assert verdicts(work / "far") == verdicts(work / "near")


@pytest.mark.parametrize(
    ("python", "more", "message"),
    [
        ("/absent/python", [], "cannot start"),
        (sys.executable, ["--device", "gpu"], "no gfx942 GPU was found"),
    ],
    ids=["no python", "no gpu"],
)
def test_a_machine_that_cannot_work_exits_4(tmp_path, remote, python, more, message):
    done = kernelmatrix("test", "--config", SMOKE, "--tx", remote("a", python), *more, cwd=tmp_path, expect=4)
    assert message in done.stderr

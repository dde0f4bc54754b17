"""A Debian machine under QEMU's software emulation, with no disk and no network device.

PEAKLINE_GUEST names a folder of unpacked Debian packages, a kernel among them, for the same
architecture as the program. The guest sees that folder's /usr and the checkout read-only. It writes
only to one folder of the test's. Those two have the same paths inside as outside, so the
guest's `cc` and `c++` can leave the work to the host's, which are many times as fast.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from harness import CHECKOUT, PEAKLINE, Process, only

MODULES = [
    *("virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci"),
    *("netfs", "fscache", "9pnet", "9pnet_virtio", "9p"),
]
MACHINES = {
    "amd64": ("x86_64", "-machine q35 -cpu Nehalem", "ttyS0"),
    # QEMU signs pointers much faster with its own algorithm than with Arm's.
    "arm64": ("aarch64", "-machine virt -cpu max,sve=off,pauth-impdef=on", "ttyAMA0"),
}
COMPILER = """#!/bin/sh
request=$(mktemp "$SHARED/request.XXXXXX")
printf '%s\\0' "$PWD" "$@" >"$request"
echo "${0##*/} $request" >/dev/console
until [ -s "$request.status" ]; do sleep 0.2; done
exit "$(cat "$request.status")"
"""
COMPILERS = {"cc": "gcc", "c++": "g++"}
INIT = """#!/busybox/busybox sh
set -e
/busybox/busybox mkdir -p /proc /sys /dev /tmp /usr /etc
/busybox/busybox mount -t proc proc /proc
/busybox/busybox --install -s /busybox
export PATH=/compilers:/usr/bin:/usr/sbin:/busybox HOME=/tmp LANG=C.UTF-8
export SHARED={shared}
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm /dev/pts
mount -t tmpfs -o size=100% tmpfs /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
for module in /modules/*; do insmod $module; done
{mounts}
for folder in bin sbin lib lib64; do ln -s usr/$folder /$folder; done
stty -echo -onlcr
set +e
echo "@ 0"
while read -r folder; do
    (cd "$folder" && exec sh guest.sh >guest.out 2>&1 </dev/null)
    echo "@ $?"
done
"""


class Guest(Process):
    def __init__(self, shared, memory_mib):
        root = Path(os.environ["PEAKLINE_GUEST"])
        kernel = only(root.glob("boot/vmlinuz-*"))
        self.root = root
        self.processor, machine, console = MACHINES[
            only(name for name in MACHINES if name in kernel.name)
        ]
        shares = [
            (root / "usr", "/usr", "ro,cache=loose"),
            (CHECKOUT, CHECKOUT, "ro,cache=loose"),
            (PEAKLINE.parents[1], PEAKLINE.parents[1], "ro,cache=loose"),
            (shared, shared, "rw,cache=mmap"),
        ]
        command = [f"qemu-system-{self.processor}", *machine.split()]
        command += ["-accel", "tcg", "-smp", 2, "-m", memory_mib, "-no-reboot"]
        command += ["-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio"]
        command += ["-kernel", kernel, "-initrd", pack_initramfs(root, shares, shared)]
        command += ["-append", f"console={console} loglevel=1 panic=-1 mitigations=off"]
        for tag, (outside, _, options) in enumerate(shares):
            access = ",readonly=on" if options.startswith("ro") else ""
            share = f"local,path={outside},mount_tag=s{tag},security_model=none,multidevs=remap"
            command += ["-virtfs", share + access]
        super().__init__(command)

    def __enter__(self):
        try:
            self.await_status(timeout_s=300)
        except BaseException:
            self.kill()
            raise
        return self

    def await_status(self, timeout_s):
        shown = []
        while not (line := self.read_line(timeout_s)).startswith("@ "):
            shown.append(line)
            name, _, request = line.partition(" ")
            if name in COMPILERS:
                self.compile(COMPILERS[name], Path(request))
            assert "Kernel panic" not in line, "\n".join(shown)
        return int(line[2:])

    def compile(self, compiler, request):
        folder, *arguments = request.read_text().split("\0")[:-1]
        command = [f"{self.processor}-linux-gnu-{compiler}", f"--sysroot={self.root}", *arguments]
        status = subprocess.run(command, cwd=folder, check=False, timeout=600).returncode
        Path(f"{request}.status").write_text(str(status))

    def run(self, commands, timeout_s=120):
        """Runs shell commands in the current folder. Gives their status and all their output."""
        Path("guest.sh").write_text(commands)
        self.stdin.write(f"{Path.cwd()}\n".encode())
        return self.await_status(timeout_s), Path("guest.out").read_text(errors="replace")

    def output(self, commands):
        status, text = self.run(f"set -e\n{commands}")
        assert status == 0, text
        return text


def pack_initramfs(root, shares, shared):
    folder = shared / "initramfs"
    shutil.rmtree(folder, ignore_errors=True)
    for name in "busybox", "compilers", "modules":
        (folder / name).mkdir(parents=True)
    shutil.copy(root / "usr/bin/busybox", folder / "busybox")
    modules = {path.name.split(".")[0]: path for path in root.glob("usr/lib/modules/**/*.ko*")}
    for order, name in enumerate(name for name in MODULES if name in modules):  # Or built in.
        shutil.copy(modules[name], folder / f"modules/{order}-{modules[name].name}")
    mounts = [
        f"mkdir -p {shlex.quote(str(inside))}\n"
        f"mount -t 9p -o trans=virtio,msize=512000,{options} s{tag} {shlex.quote(str(inside))}"
        for tag, (_, inside, options) in enumerate(shares)
    ]
    init = INIT.format(mounts="\n".join(mounts), shared=shlex.quote(str(shared)))
    for name, text in (
        {"init": init} | {f"compilers/{name}": COMPILER for name in COMPILERS}
    ).items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    pack = "find . | cpio --quiet -o -H newc -R 0:0 >../initramfs.cpio"
    subprocess.run(pack, shell=True, cwd=folder, check=True)
    return shared / "initramfs.cpio"

"""Tells a node's own disk from a shared file system, and from memory."""

import os
import shutil
import subprocess
from pathlib import Path

from spa_nmt.common.files import human_size

LOCAL_FILE_SYSTEMS = ("ext2/ext3", "xfs", "btrfs", "zfs", "f2fs")  # `stat` calls ext4 ext2/ext3
SHARE_LEFT_FREE = 0.1  # of a disk, for the node's other jobs


def file_system(path: Path) -> str:
    """Returns the type of the file system that holds a path, such as nfs, lustre or tmpfs."""
    command = ["stat", "--file-system", "--format=%T", "--", str(path)]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or "unknown"


def is_on_local_disk(path: Path) -> bool:
    return file_system(path) in LOCAL_FILE_SYSTEMS


def is_spinning(path: Path) -> bool:
    """Says whether Linux takes the disk for a rotating one, which manages few reads a second."""
    number = path.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}")
    flags = (device / "queue/rotational", device / "../queue/rotational")  # or of a partition
    return any(flag.exists() and flag.read_text().strip() == "1" for flag in flags)


def room_in(folder: Path) -> int:
    """Returns the bytes that we may still put there."""
    disk = shutil.disk_usage(folder)
    return max(0, disk.free - round(SHARE_LEFT_FREE * disk.total))


def why_unfit(folder: Path, size: int) -> str | None:
    """Says why a copy of so many bytes, which is read at random, should not go into a folder."""
    if not is_on_local_disk(folder):  # A tmpfs would count against the job's memory.
        return f"{folder} is on {file_system(folder)}, and not on a disk of this node"
    if is_spinning(folder):
        return f"{folder} is on a spinning disk"
    room = room_in(folder)
    if room < size:
        return f"{folder} has room for {human_size(room)} of its {human_size(size)}"
    return None

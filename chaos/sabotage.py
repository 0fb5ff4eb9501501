"""Deliberate faults in a copy of the product, to show that the checks can fail."""

import shutil
from pathlib import Path
from typing import NamedTuple

from dev.tools import ROOT

PACKAGE = ROOT / "worker/towline"


class Sabotage(NamedTuple):
    check: str  # the one that must fail
    file: str
    sound: str
    broken: str

    def apply(self, source: str) -> str:
        if source.count(self.sound) != 1:
            raise ValueError(f"{self.file} no longer holds {self.sound!r} once. Update what names it.")
        return source.replace(self.sound, self.broken)

    def copy_product(self, folder: Path) -> None:
        """With `folder` on PYTHONPATH, a process imports the broken copy."""
        copy = shutil.copytree(PACKAGE, folder / PACKAGE.name)
        (copy / self.file).write_text(self.apply((PACKAGE / self.file).read_text()))


SABOTAGES = {
    "no-replay-protection": Sabotage(
        "reruns", "store/lua/lib/call.lua", "keys.sender(ARGV[2])", "keys.sender(ARGV[2] .. call.now)"
    ),
    "claims-dropped": Sabotage(
        "lost", "store/lua/lib/workers.lua", 'kind = "handed_back"', 'kind = "skipped"'
    ),
    "outage-reaps": Sabotage(
        "reruns", "store/lua/heartbeat.lua", "heard_without_gap_since(2 * request.interval)", "0"
    ),
    "false-refusal": Sabotage("uncalled", "store/transport.py", "        if in_doubt:", "        if False:"),
    "lock-not-exclusive": Sabotage(
        "locks", "store/lua/lock.lua", "elseif may_take(job, request.name)", "elseif true"
    ),
    "callback-twice": Sabotage(
        "callbacks",
        "store/lua/lib/progress.lua",
        'members.enqueue_callbacks(group, "finally")',
        'for _ = 1, 2 do members.enqueue_callbacks(group, "finally") end',
    ),
    "no-tick-guard": Sabotage("ticks", "store/lua/tick.lua", "schedule.cursor == tick.after and ", ""),
    "skips-uncounted": Sabotage(
        "counts", "store/lua/lib/members.lua", "group.offered + group.backlog)", "0)"
    ),
    "chain-in-parallel": Sabotage("order", "plans.py", "    parallelism = 1\n", "    parallelism = 2\n"),
    "parent-not-told": Sabotage("finished", "store/lua/lib/progress.lua", "  groups.touch(parent)\n", ""),
    "worker-key-left": Sabotage(
        "leaks", "store/lua/lib/workers.lua", '"DEL", keys.worker(worker), ', '"DEL", '
    ),
}

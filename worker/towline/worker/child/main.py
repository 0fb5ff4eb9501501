"""A job process: it loads the application and runs its jobs. The supervisor starts it."""

import asyncio
import faulthandler
import gc
import io
import logging
import os
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import NoReturn, TextIO

from towline.app import App
from towline.define.loading import load_app
from towline.diagnostics import logs, tracebacks
from towline.diagnostics.logs import logger
from towline.errors import TowlineError
from towline.execution.context import WorkerContext, log_facts
from towline.execution.fetcher import ClaimsLost
from towline.execution.heartbeat import pod_name
from towline.execution.hooks import Hooks
from towline.execution.loop import start_loop
from towline.execution.window import Window
from towline.store import Store
from towline.worker.board import Board
from towline.worker.channel import Channel, Message
from towline.worker.child import helpers
from towline.worker.child.dispatcher import Dispatcher
from towline.worker.child.holdups import LoopMonitor
from towline.worker.child.recycling import Recycler
from towline.worker.child.siblings import Siblings
from towline.worker.child.slots import Slots
from towline.worker.child.watchdog import Watchdog
from towline.worker.commands import define_command
from towline.worker.table import DUMP_SIGNAL, SlotTable

TALLY_INTERVAL = 0.25


class Child:
    """A job process whose application has loaded."""

    def __init__(
        self, app: App, loop: LoopMonitor, channel: Channel, table: SlotTable, board: Board, settings: Message
    ) -> None:
        worker, window = settings["worker"], Window(adaptive=settings["window_strategy"] == "Adaptive")
        limits = settings["recycle_after_jobs"], settings["recycle_above_memory"]
        self._channel = channel
        self._told = threading.Event()  # to start or to stop
        self._recycled = False
        self._hooks = Hooks(app.registry, loop.loop)
        self._context = WorkerContext(
            app.client, worker, pod_name(), lambda group: group in window.cancelled, loop.loop
        )
        self._recycler = Recycler(*limits, self._recycle) if any(limits) else None
        self._slots = Slots(
            table, window, app.registry, self._context, loop.thread.native_id or 0, self._recycler
        )
        self._siblings = Siblings(board, settings["index"])
        self._watchdog = Watchdog(self._slots, loop, app.registry, self._context, channel)
        self._dispatcher = Dispatcher(
            Store(app.client.blocking.address, app.client.namespace, blocking=True),
            worker,
            settings["instance"],
            tuple(settings["queues"]),
            window,
            self._slots,
            self._siblings,
        )

    def run(self) -> int:
        self._told.wait()
        threading.Thread(target=self._watch, name="towline-watchdog", daemon=True).start()
        try:
            self._dispatcher.run(lambda busy: self._channel.send("busy", slots=busy))
        except ClaimsLost:
            self._channel.send("lost")
            return 1
        self._send_tallies()
        self._channel.send("drained", stuck=bool(self._slots.stuck))
        self._hooks.shutdown()
        self._channel.send("done")
        return 0

    def hear(self, message: Message) -> None:
        if message["kind"] == "interrupt":
            self._context.client.hear_interrupt(message["stamp"])
            return
        if message["kind"] == "cancel":
            self._context.cancels = message["jobs"]
            return
        if message["kind"] == "allow":
            self._slots.allow(message["slots"])
        else:
            self._dispatcher.stop()  # first, or a slot would take up again the job that it hands back
            self._context.stopping |= message["interrupt"]
        self._told.set()

    def _watch(self) -> None:
        tally_at = 0.0
        while True:
            self._siblings.show_alive(now := time.monotonic())
            pause = self._watchdog.check()
            if self._recycler:
                self._recycler.check_memory()
            if now >= tally_at:
                tally_at = now + TALLY_INTERVAL
                self._send_tallies()
            time.sleep(pause)

    def _recycle(self, cause: str) -> None:
        self._dispatcher.stop()
        if not self._recycled:
            self._recycled = True
            self._channel.send("replace", cause=cause)

    def _send_tallies(self) -> None:
        if tallies := self._slots.tallies.take():
            self._channel.send("tallies", tallies=tallies)


def _run(channel: Channel, table: SlotTable, board: Board, settings: Message) -> int:
    child: Child | None = None

    def obey() -> None:
        try:
            while message := channel.receive():
                assert child  # nothing comes before `ready`
                child.hear(message)
        except EOFError:
            # With no supervisor there is no heartbeat, so these jobs will be given to another worker.
            os.killpg(0, signal.SIGKILL)

    threading.Thread(target=obey, name="towline-channel", daemon=True).start()
    loop = LoopMonitor(start_loop())
    helpers.track(loop.loop, len(table))
    try:
        app = _load(settings, loop.loop)
    except BaseException as error:
        expected = isinstance(error, TowlineError)
        if not expected:
            logger.error("%s", tracebacks.of_error(error))
        summary = str(error) if expected else tracebacks.summary(error)
        channel.send("failed", error=tracebacks.printable(summary, 2000))
        return 1
    logs.complete(settings["log_level"])
    child = Child(app, loop, channel, table, board, settings)
    gc.freeze()  # what is loaded by now lives for good, so collections need not walk it
    channel.send("ready", **app.client.settings._asdict())
    return child.run()


def _load(settings: Message, loop: asyncio.AbstractEventLoop) -> App:
    app = load_app(settings["app"], App) if settings["app"] else App()
    for name, command in settings["commands"].items():
        define_command(app, name, command)
    if app.client.blocking.address.in_memory:
        raise TowlineError("memory:// lives inside one process. Give a worker a Redis, or use app.drain().")
    Hooks(app.registry, loop).startup()
    return app


class _SharedStream(io.TextIOWrapper):
    """Standard output or error. It is written line by line, and one job cannot close it for the others."""

    def __init__(self, original: TextIO) -> None:
        super().__init__(original.buffer, original.encoding, original.errors, line_buffering=True)

    def close(self) -> None:
        self.flush()


def _die_with_thread(death: threading.ExceptHookArgs) -> None:
    """Without any one of its own threads the process cannot do its work, so the supervisor must know."""
    if not (death.thread and death.thread.name.startswith("towline-") and death.exc_value):
        threading.__excepthook__(death)
        return
    logger.error("The job process cannot go on: %s", tracebacks.of_error(death.exc_value))
    os._exit(1)


def main() -> NoReturn:
    sys.stdout, sys.stderr = _SharedStream(sys.stdout), _SharedStream(sys.stderr)
    threading.excepthook = _die_with_thread
    descriptors = channel_descriptor, table_descriptor, board_descriptor = [*map(int, sys.argv[1:])]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    faulthandler.register(DUMP_SIGNAL, table_descriptor, all_threads=False, chain=True)  # it needs no GIL
    channel = Channel(Connection(channel_descriptor))
    settings = channel.receive() or {}
    logs.prepare(settings["log_format"], log_facts)
    code = 1
    try:
        code = _run(channel, SlotTable(table_descriptor), Board(board_descriptor), settings)
    except BaseException as error:
        logger.error("The job process cannot go on: %s", tracebacks.of_error(error))
    finally:
        logging.shutdown()
        sys.stdout.flush()
    if code:
        os._exit(code)  # jobs may still be running, and must stop now
    sys.exit(0)


if __name__ == "__main__":
    main()

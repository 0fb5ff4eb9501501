"""The process that loads the application and runs its jobs. The supervisor starts it."""

import asyncio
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
from towline.execution.commands import define_command
from towline.execution.context import WorkerContext, log_facts
from towline.execution.fetcher import ClaimsLost
from towline.execution.heartbeat import pod_name
from towline.execution.hooks import Hooks
from towline.execution.loop import start_loop
from towline.execution.window import Window
from towline.store import Store
from towline.worker.channel import Channel, Message
from towline.worker.child.dispatcher import Dispatcher
from towline.worker.child.slots import Slots
from towline.worker.table import SlotTable

TALLY_INTERVAL = 0.25


class Child:
    def __init__(self, channel: Channel, table: SlotTable, settings: Message) -> None:
        self._channel = channel
        self._table = table
        self._settings = settings
        self._told = threading.Event()  # to start or to stop
        self._stopping = False
        self._context: WorkerContext | None = None
        self._slots: Slots | None = None
        self._dispatcher: Dispatcher | None = None

    def run(self) -> int:
        threading.Thread(target=self._obey, name="towline-channel", daemon=True).start()
        loop = start_loop()
        try:
            app = self._load(loop)
        except BaseException as error:
            expected = isinstance(error, TowlineError)
            if not expected:
                logger.error("%s", tracebacks.of_error(error))
            summary = str(error) if expected else tracebacks.summary(error)
            self._channel.send("failed", error=tracebacks.printable(summary, 2000))
            return 1

        logs.complete(self._settings["log_level"])
        self._dispatcher = self._assemble(app, loop)
        gc.freeze()  # what is loaded by now lives for good, so collections need not walk it
        self._channel.send("ready", **app.client.settings._asdict())
        self._told.wait()
        threading.Thread(target=self._send_tallies, name="towline-tallies", daemon=True).start()
        try:
            if not self._stopping:
                self._dispatcher.run()
        except ClaimsLost:
            self._channel.send("lost")
            return 1
        self._flush_tallies()
        Hooks(app.registry, loop).shutdown()
        self._channel.send("done")
        return 0

    def _load(self, loop: asyncio.AbstractEventLoop) -> App:
        app = load_app(self._settings["app"], App) if self._settings["app"] else App()
        for name, command in self._settings["commands"].items():
            define_command(app.job, name, **command)
        if app.client.blocking.address.in_memory:
            raise TowlineError(
                "memory:// lives inside one process. Give a worker a Redis, or use app.drain()."
            )
        Hooks(app.registry, loop).startup()
        return app

    def _assemble(self, app: App, loop: asyncio.AbstractEventLoop) -> Dispatcher:
        worker = self._settings["worker"]
        window = Window(adaptive=self._settings["window_strategy"] == "Adaptive")
        context = self._context = WorkerContext(
            app.client, worker, pod_name(), lambda group: group in window.cancelled, loop
        )
        self._slots = Slots(self._settings["concurrency"], window, self._table, app.registry, context)
        store = Store(app.client.blocking.address, app.client.namespace, blocking=True)
        return Dispatcher(
            store,
            worker,
            self._settings["instance"],
            tuple(self._settings["queues"]),
            window,
            self._slots,
            self._table,
        )

    def _send_tallies(self) -> None:
        while True:
            time.sleep(TALLY_INTERVAL)
            self._flush_tallies()
            if self._slots:
                self._slots.check_loop()

    def _flush_tallies(self) -> None:
        if self._slots and (tallies := self._slots.tallies.take()):
            self._channel.send("tallies", tallies=tallies)

    def _obey(self) -> None:
        try:
            while message := self._channel.receive():
                self._hear(message)
        except EOFError:
            # With no supervisor there is no heartbeat, so these jobs will be given to another worker.
            os.killpg(0, signal.SIGKILL)

    def _hear(self, message: Message) -> None:
        kind = message["kind"]
        self._stopping |= kind in ("stop", "time_out")
        if self._context and self._slots and self._dispatcher:
            self._context.client.hear_interrupt(message.get("stamp", 0))
            if self._stopping:
                self._dispatcher.stop()  # first, or a slot would take up again the job that it hands back
                self._context.stopping = True
            for job_id in message.get("jobs", ()):
                self._channel.send("hung", job=job_id, stack=self._slots.time_out(job_id.encode()))
        if kind != "interrupt":
            self._told.set()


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
    channel_descriptor, table_descriptor = map(int, sys.argv[1:])
    os.set_inheritable(channel_descriptor, False)
    os.set_inheritable(table_descriptor, False)
    channel = Channel(Connection(channel_descriptor))
    settings = channel.receive() or {}
    logs.prepare(settings["log_format"], log_facts)
    code = 1
    try:
        code = Child(channel, SlotTable(table_descriptor), settings).run()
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

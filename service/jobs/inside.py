"""The life of a worker process."""

import ctypes
import gc
import multiprocessing
import os
import resource
import signal
import socket
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import wait
from typing import IO

import psutil

from core.budget import asking
from core.kernels.pool import set_thread_count
from core.warmup import warm_up
from service import logs, metrics
from service.errors import problem_of
from service.jobs.attempts import run_attempt
from service.jobs.messages import MOST_MESSAGE_BYTES, SAVING, Channel, Order, Outcome, OutgrownError
from service.replies import Reply
from service.settings import Settings
from service.storage.jobs import Attempt
from service.storage.store import Store

# glibc keeps what a job has freed unless it is told not to.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", int)
# Giving back less than this would only slow the next job, unless that is large too.
_SPARE_BYTES, _LARGE_BYTES = 1 << 27, 1 << 29
# Threads' stacks and a kernel's first compilation count against the cap too.
_SLACK_BYTES = 1 << 28


def serve_orders(end: socket.socket, settings: Settings, niceness: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # A signal to the whole group asks the service to drain, which needs its workers.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    logs.start_logging()
    os.nice(niceness)
    if settings.threads:
        set_thread_count(settings.threads)
    store, memory = Store(settings), settings.memory_share
    tempfile.tempdir = str(store.folder)  # Rows stay on the disk that was chosen for them.
    warm_up()
    gc.freeze()
    channel, itself = Channel(end), psutil.Process()
    tidied = itself.memory_info().rss
    with suppress(EOFError, ConnectionError):
        channel.send(Outcome())
        while True:
            is_large = _serve_one(channel, store, itself, memory) > _LARGE_BYTES
            if (held := itself.memory_info().rss) > tidied + _SPARE_BYTES or is_large:
                gc.collect()
                _trim(0)
                left = itself.memory_info().rss
                # Where a small job leaves nothing to give back, the rest is in use, as by UMAP.
                is_in_use = not is_large and held - left < _SPARE_BYTES // 16
                tidied = left if is_in_use else min(left, tidied + _SPARE_BYTES // 4)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


def _serve_one(channel: Channel, store: Store, itself: psutil.Process, memory: int) -> int:
    """Returns the memory that was set aside for it."""
    order, body = channel.receive()
    logs.request_id.set(order.request_id)
    _cap_growth(itself, memory)
    reply = None
    try:
        with metrics.collecting() as assigned:
            reply = _carry_out(order, body, channel, store)
        outcome = Outcome(reply and reply._replace(file=None), assigned=assigned)
    except OutgrownError as error:
        outcome = Outcome(needs=error.needs)
    except BaseException as error:  # A panic in polars is no `Exception`.
        outcome = Outcome(problem=problem_of(error))
    channel.send(outcome, reply.file if reply else None)
    for file in (body, reply.file if reply else None):
        if file:
            file.close()
    return int(order.memory)


def _carry_out(
    order: Order, body: IO[bytes] | None, channel: Channel, store: Store
) -> Reply | None:
    work, granted, _ = order

    def ask(needs: int) -> None:
        nonlocal granted
        if needs > granted:
            channel.send(needs)
            if not channel.receive()[0]:
                raise OutgrownError(needs)
            granted = needs

    def announce_saving() -> None:
        channel.send(SAVING)
        channel.receive()

    store.before_listing = announce_saving
    with asking(ask):
        if isinstance(work, Attempt):
            run_attempt(store, work)
            return None
        reply = work._replace(upload=work.upload and work.upload._replace(file=body)).run(store)
    if len(reply.content) <= MOST_MESSAGE_BYTES:
        return reply
    (file := store.scratch()).write(reply.content)
    return reply._replace(content=b"", file=file)


def _cap_growth(itself: psutil.Process, memory: int) -> None:
    """Allocators keep address space that they have freed, so the cap starts from today's."""
    if held := getattr(itself.memory_info(), "data", 0):
        held += _SLACK_BYTES
        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
        cap = held + memory if ceiling == resource.RLIM_INFINITY else min(held + memory, ceiling)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, ceiling))

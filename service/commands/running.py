"""From a command's arguments to its exit code."""

import gc
import json
import os
import re
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import covey_client
from covey_client import Client
from covey_client.progress import Listener
from pydantic import ValidationError

from service.commands import actions, terminal
from service.errors import problem_of

REFUSED, MISUSED, FAILED, PIPE_CLOSED = 1, 2, 3, 141
# The client's own parameters, which an option of the same name would collide with.
_NO_OPTIONS = frozenset({"self", "table", "model", "destination"})
_LISTING = re.compile("`GET /(models|aliases)`")


def run(arguments: Namespace) -> int:
    action = getattr(actions, arguments.command.replace("-", "_"))
    try:
        if wrong := _NO_OPTIONS & arguments.options.keys():
            raise actions.UsageError(f"There is no option '{min(wrong)}'.")
        with terminal.progress() as listener, _client(arguments, listener) as client:
            outcome = action(client, arguments)
        if arguments.json:
            print(json.dumps(outcome.answer, default=lambda a: a.model_dump(exclude_unset=True)))
        else:
            outcome.show()
        sys.stdout.flush()
    except KeyboardInterrupt:
        terminal.note("Interrupted.")
        # Ending by the signal stops a shell's loop too, and does not wait for kernels' threads.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except Exception as error:
        status, code, detail = _explained(error)
        if arguments.json:
            print(json.dumps({"code": code, "detail": detail}), file=sys.stderr)
        else:
            terminal.error(_LISTING.sub("`covey models`", detail))
        return status
    return 0


@contextmanager
def _client(arguments: Namespace, listener: Listener) -> Iterator[Client]:
    url = None if arguments.data_dir else arguments.url or os.environ.get("COVEY_URL")
    if url:
        with actions.as_misuse():
            client = Client(url, progress=listener)
        with client:
            yield client
        return
    # As in the service: BLAS's own threads would make sums depend on their number.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with _uncollected():
        from service.commands.local import LocalTransport
        from service.settings import Settings

    try:
        settings = Settings(**({"data_dir": arguments.data_dir} if arguments.data_dir else {}))
    except ValidationError as error:
        fault = error.errors()[0]
        raise actions.UsageError(f"COVEY_{str(fault['loc'][0]).upper()}: {fault['msg']}.") from None
    transport = LocalTransport(settings, listener)
    with Client("http://local", transport=transport, trust_env=False) as client:
        yield client


@contextmanager
def _uncollected() -> Iterator[None]:
    """What is imported lives until the end, so the collector need never walk it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _explained(error: Exception) -> tuple[int, str, str]:
    match error:
        case actions.UsageError():
            return MISUSED, "usage", str(error)
        case OSError(filename=str() | Path()):
            return MISUSED, "unusable_file", f"{error.filename}: {error.strerror}."
        case covey_client.AccessError():
            return REFUSED, error.code, f"{error.detail} This command reads COVEY_API_KEY."
        case covey_client.JobCancelledError():
            return FAILED, "cancelled", str(error)
        case covey_client.UnreachableError():
            return FAILED, "unreachable", str(error)
    problem = error if isinstance(error, covey_client.APIError) else problem_of(error)
    is_fault = problem.status == 429 or problem.status >= 500 or problem.code == "unexpected_answer"
    return FAILED if is_fault else REFUSED, problem.code, problem.detail

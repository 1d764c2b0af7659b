"""Starts the user's code, watches it until something ends the run, and gathers what it left."""

from __future__ import annotations

import os
import sys
import threading
import time
from queue import Empty

import colab_gate

from . import endings
from .channel import Channel
from .logs import Log
from .outputs import Outputs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from queue import SimpleQueue

    from .clock import Clock
    from .endings import Ending
    from .folder import RunFolder
    from .job import Job

    if sys.platform == "win32":
        from .windows_tree import ProcessTree
    else:
        from .posix_tree import ProcessTree

_LIBRARY = os.path.dirname(os.path.dirname(colab_gate.__file__))
_TICK_SECONDS = 0.05
# Killing takes a moment, and the code must be dead at the cap.
_MAX_KILL_SECONDS = 0.25
# Left for the server's store, which is likely on the same disk.
_DISK_RESERVE_BYTES = 256 * 1024 * 1024


class Supervisor:
    def __init__(
        self,
        folder: RunFolder,
        job: Job,
        clock: Clock,
        tree: ProcessTree,
        causes: SimpleQueue[Ending],
    ) -> None:
        self._folder = folder
        self._job = job
        self._clock = clock
        self._tree = tree
        self._causes = causes
        self._has_ended = threading.Event()
        self._status = 0
        self._kill_after = job.seconds - min(_MAX_KILL_SECONDS, job.seconds / 5)
        self._disk_floor = min(_DISK_RESERVE_BYTES, folder.free_bytes() // 2)
        self._outputs = Outputs(folder.work, job.output_files, job.output_bytes)
        self._channel = Channel(folder, job, self._seconds_left())
        self._stdout = Log(folder.path_of("stdout.log"), job.log_bytes)
        self._stderr = Log(folder.path_of("stderr.log"), job.log_bytes)

    def run(self, sandbox: list[str]) -> endings.Report:
        if self._seconds_left() > 0:
            self._start(sandbox)
        ending = self._wait_for_ending()
        self._has_ended.set()
        is_all_dead = self._tree.kill()
        report = endings.Report(ending, self._clock.elapsed())
        if not is_all_dead:
            report.warnings.append("A process of the run could not be killed and may still run.")
        self._gather(report, is_sandboxed=bool(sandbox))
        return report

    def _start(self, sandbox: list[str]) -> None:
        command = [*sandbox, sys.executable, os.path.join(_LIBRARY, "colab_gate_main.py")]
        environment = {
            **os.environ,
            **self._channel.environment,
            "MPLBACKEND": "Agg",
            "PYTHONIOENCODING": "utf-8:backslashreplace",
            "PYTHONPATH": os.pathsep.join(filter(None, [_LIBRARY, os.getenv("PYTHONPATH")])),
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
        }
        # Not in work/: a sandbox command must not start among files that the agent chose.
        stdout, stderr = self._tree.start(command, self._folder.path, environment)
        self._stdout.follow(stdout)
        self._stderr.follow(stderr)
        self._in_background(self._wait_for_code)
        self._repeat(self._relay)
        self._repeat(self._check_memory)
        self._repeat(self._check_disk)
        self._repeat(self._check_outputs)

    def _seconds_left(self) -> float:
        return self._kill_after - self._clock.elapsed()

    def _wait_for_ending(self) -> Ending:
        """This thread does nothing else, so no flood of output or slow disk can delay the cap."""
        while (left := self._seconds_left()) > 0:
            try:
                return self._causes.get(timeout=min(left, _TICK_SECONDS))
            except Empty:
                pass
        return endings.timed_out(max(self._job.seconds, 0))

    def _gather(self, report: endings.Report, is_sandboxed: bool) -> None:
        report.warnings += self._stdout.close() + self._stderr.close()
        self._channel.relay_progress()
        report.warnings += self._channel.relay_result(report.ending is endings.COMPLETED)
        if report.ending is endings.CODE_FAILED:
            error = self._channel.read_error()
            report.ending = (
                endings.failed(error)
                if error
                else endings.exited(self._status, is_sandboxed, self._stderr.last_lines())
            )
        elif report.ending is endings.COMPLETED:
            # The outcome must not depend on whether the code finished between two checks.
            report.ending = self._check_outputs() or endings.COMPLETED
        report.files, left_out = self._outputs.collect()
        report.warnings += left_out

    def _in_background(self, watch: Callable[[], Ending | None]) -> None:
        def report() -> None:
            try:
                ending = watch()
            except Exception as error:
                ending = endings.broken(error)  # Better no run than one that nobody watches.
            if ending:
                self._causes.put(ending)

        threading.Thread(target=report, daemon=True).start()

    def _repeat(self, check: Callable[[], Ending | None]) -> None:
        def watch() -> Ending | None:
            pause = _TICK_SECONDS
            while not self._has_ended.wait(pause):
                began = time.thread_time()
                if ending := check():
                    return ending
                # A check that is costly (a million files, a thousand processes) is made less often.
                pause = max(_TICK_SECONDS, 20 * (time.thread_time() - began))
            return None

        self._in_background(watch)

    def _wait_for_code(self) -> Ending:
        self._status = self._tree.wait()
        return endings.CODE_FAILED if self._status else endings.COMPLETED

    def _relay(self) -> Ending | None:
        self._stdout.show_held_text()
        self._stderr.show_held_text()
        self._channel.post_deadline(self._seconds_left())
        self._channel.relay_progress()
        return endings.CANCELLED if self._folder.is_stop_requested() else None

    def _check_memory(self) -> Ending | None:
        limit = self._job.memory_bytes
        if limit is None:
            return None
        used = self._tree.memory_bytes(exact_above=limit)
        return endings.out_of_memory(used, limit) if used > limit else None

    def _check_disk(self) -> Ending | None:
        free = self._folder.free_bytes()
        return endings.disk_almost_full(free) if free < self._disk_floor else None

    def _check_outputs(self) -> Ending | None:
        is_over = self._outputs.is_over_size()
        return endings.too_much_output(self._job.output_bytes) if is_over else None

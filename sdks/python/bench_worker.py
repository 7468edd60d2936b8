"""The worker that the benchmarks measure, with default settings: bench_worker.py LINE

Its handler notes each start as the job's name, the fire time and the time of the start, both in microseconds since
1970. It answers each line of input with the starts since the last, and then an empty line. It ends with its input.
"""

import sys
import time
from collections import deque
from threading import Thread

from tickline import Context, Worker

worker = Worker.from_env(sys.argv[1])
starts: deque[str] = deque()


@worker.handler("nothing")
def nothing(ctx: Context) -> None:
    now = time.time_ns() // 1000
    starts.append(f"{ctx.name} {round(ctx.fire_at.timestamp() * 1e6)} {now}\n")


def answer() -> None:
    # Not sys.stdin, whose lock a daemon thread must not hold when the interpreter exits.
    with open(sys.stdin.fileno(), closefd=False) as requests:
        for _ in requests:
            print("".join(starts.popleft() for _ in range(len(starts))), flush=True)
    worker.stop()


Thread(target=answer, daemon=True).start()
worker.run()

"""Takes turns with the Rust program: reads `CALLERS SECONDS` from each line, and answers with a sample in JSON."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

STEPS = 5

# Whatever else is printed, as by a server that a script starts, goes to standard error.
ANSWERS = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


@dataclass
class Basket:
    customer: str = "c-1042"
    quantity: int = 2
    total: int = 5990


async def take_turn(place: Callable[[], Awaitable[None]], callers: int, seconds: float) -> dict[str, object]:
    """No order starts after `seconds`, and the clock runs until the last is complete."""
    start = time.perf_counter()
    latencies: list[float] = []

    async def caller() -> None:
        while (began := time.perf_counter()) < start + seconds:
            await place()
            latencies.append((time.perf_counter() - began) * 1000)

    await asyncio.gather(*(caller() for _ in range(callers)))
    return {"rate": len(latencies) / (time.perf_counter() - start), "latencies": latencies}


async def serve(place: Callable[[], Awaitable[None]]) -> None:
    """Returns when the input ends."""
    with ThreadPoolExecutor(1) as reader:
        while line := await asyncio.wrap_future(reader.submit(sys.stdin.readline)):
            callers, seconds = line.split()
            print(json.dumps(await take_turn(place, int(callers), float(seconds))), file=ANSWERS, flush=True)

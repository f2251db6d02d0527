"""DBOS for Python: a workflow of five steps, run directly in a thread a caller. The argument is PostgreSQL's URL."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS

from turns import STEPS, Basket, serve

CALLERS = 32


@DBOS.step()
def work() -> None:
    pass


@DBOS.workflow()
def order(basket: Basket) -> None:
    for _ in range(STEPS):
        work()


def main(url: str) -> None:
    DBOS(
        config={
            "name": "bench",
            "system_database_url": url.replace("postgres://", "postgresql://"),
            "sys_db_pool_size": CALLERS,
            "use_listen_notify": False,
            "log_level": "ERROR",
        }
    )
    DBOS.launch()
    with ThreadPoolExecutor(CALLERS) as threads:
        asyncio.run(serve(lambda: asyncio.wrap_future(threads.submit(order, Basket()))))
    DBOS.destroy()


if __name__ == "__main__":
    main(sys.argv[1])

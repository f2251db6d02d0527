"""Temporal's development server: a workflow of five activities. The argument is the path of its SQLite file.

Local activities would be faster, but their results are not durable one by one.
"""

import asyncio
import shutil
import sys
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from turns import STEPS, Basket, serve

QUEUE = "orders"
SERVER_OPTIONS = [
    "--sqlite-pragma=journal_mode=WAL",
    "--sqlite-pragma=synchronous=FULL",
    # These hand a task to the worker that caused it, with no trip through a queue.
    "--dynamic-config-value=system.enableActivityEagerExecution=true",
    "--dynamic-config-value=system.enableEagerWorkflowStart=true",
]


@activity.defn
async def work() -> None:
    pass


@workflow.defn
class Order:
    @workflow.run
    async def run(self, basket: Basket) -> None:
        for _ in range(STEPS):
            await workflow.execute_activity(work, start_to_close_timeout=timedelta(minutes=1))


async def main(path: str) -> None:
    program = shutil.which("temporal") or sys.exit("the `temporal` command is not on PATH")
    async with await WorkflowEnvironment.start_local(
        dev_server_existing_path=program,
        dev_server_database_filename=path,
        dev_server_extra_args=SERVER_OPTIONS,
        dev_server_log_level="never",
    ) as server:
        client, runner = server.client, UnsandboxedWorkflowRunner()

        async def place() -> None:
            name = str(uuid.uuid4())
            await client.execute_workflow(Order.run, Basket(), id=name, task_queue=QUEUE, request_eager_start=True)

        async with Worker(client, task_queue=QUEUE, workflows=[Order], activities=[work], workflow_runner=runner):
            await serve(place)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))

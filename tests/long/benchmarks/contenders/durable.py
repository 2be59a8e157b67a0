"""DBOS: a workflow for each command, around the same ORM transaction.

Commands and answers travel on a socket. It has no Kafka, and nobody relays its outbox.
"""

import gc
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS, SQLAlchemyDatasource

from cashout_local.stack.ports import HOST
from tests.long.benchmarks.contenders import orm

URL = orm.database_url("psycopg")

DBOS(config={"name": "bench", "system_database_url": URL, "log_level": "WARNING"})
source = SQLAlchemyDatasource.create(URL, engine_kwargs=orm.ENGINE_OPTIONS)


@source.transaction(isolation_level="READ COMMITTED")
def transact(body):
    return orm.cash_out(source.sql_session(), body)


@DBOS.workflow()
def cash_out(body):
    return transact(body)


def main(workers, port):
    DBOS.launch()
    gc.freeze()
    with socket.create_server((HOST, port)) as server:
        print("ready", flush=True)
        connection, _ = server.accept()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    turn = threading.Lock()

    def answer(body):
        result = cash_out(body)
        with turn:
            connection.sendall(result + b"\n")

    with ThreadPoolExecutor(workers) as pool:
        for body in connection.makefile("rb"):
            pool.submit(answer, body).add_done_callback(lambda done: done.result())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

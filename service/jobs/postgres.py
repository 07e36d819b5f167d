"""Connections to PostgreSQL that give up on a silent server, as after a failover."""

from typing import Any

import psycopg
import sqlalchemy

_SILENT_SECONDS = 8
# So that PostgreSQL, for its part, notices within half a minute when a replica's machine has gone.
_KEEPALIVE = "-c tcp_keepalives_idle=10 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=3"


class _Connection(psycopg.Connection[Any]):
    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """TCP's own timeouts don't help where a proxy keeps the dead connection open."""
        try:
            return super().wait(gen, interval, timeout or _SILENT_SECONDS)
        except psycopg.OperationalError:
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                self.close()  # SQLAlchemy then replaces every connection in the pool.
            raise


@sqlalchemy.event.listens_for(sqlalchemy.Engine, "do_connect")
def _connect(dialect: sqlalchemy.Dialect, _: object, args: Any, options: Any) -> Any:
    """For every engine, DBOS's included."""
    if dialect.driver == "psycopg":
        return _Connection.connect(*args, **options | {"connect_timeout": 3})
    return None


def presence(url: str, replica: str) -> sqlalchemy.Engine:
    """A replica is alive for as long as PostgreSQL lists a connection in its name."""
    return sqlalchemy.create_engine(
        sqlalchemy.make_url(url).set(drivername="postgresql+psycopg"),
        connect_args={"application_name": replica, "options": _KEEPALIVE},
        pool_pre_ping=True,
    )

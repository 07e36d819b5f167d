"""The secret by which the processes of a cluster know each other."""

import secrets

from service.core.errors import BusyError
from service.core.settings import Settings
from service.storage.store import Store

_KEY = "cluster-secret"


def cluster_secret(settings: Settings, *, create: bool = False) -> str:
    """The configured one, or else the one in storage. Only the scheduler may `create` that."""
    if settings.cluster_secret:
        return settings.cluster_secret
    store = Store(settings.storage)
    if not store.exists(_KEY):
        if not create:
            raise BusyError(
                "The scheduler has left no secret in this storage. Start it with the same "
                "NEARKIN_STORAGE_URL, or give every process the same NEARKIN_CLUSTER_SECRET."
            )
        store.write(_KEY, {"secret": secrets.token_hex(32)})
    return str(store.info(_KEY)["secret"])

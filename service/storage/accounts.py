"""Whose data a caller may see.

Everything stored belongs to an *owner*: a key on its own, or an account. An account also sees what
its keys stored before they joined it. The storage remembers those keys, so they can be retired.
"""

from hashlib import sha256

from service.core.settings import Settings
from service.storage.store import Store

LOCAL = "local"
"""The one owner on a server without keys. An account of this name takes over its data."""

_ACCOUNT = "account:"


def digest(text: str) -> str:
    """A short name that gives nothing away. Stored folders and jobs depend on this very form."""
    return sha256(text.encode()).hexdigest()[:32]


def owner_tag(owner: str) -> str:
    """Stands for the owner in the job table and in queues."""
    return digest(ascii((owner,)))


def owners_by_key(settings: Settings) -> dict[str, str]:
    return {key: digest(key) for key in settings.api_keys} | {
        key: _ACCOUNT + name for name, keys in settings.accounts.items() for key in keys
    }


def record_keys(store: Store, settings: Settings) -> None:
    """Note each account's keys, and take from it any key that now belongs elsewhere."""
    owners = {digest(key): owner for key, owner in owners_by_key(settings).items()}
    for account in (_ACCOUNT + name for name in settings.accounts):
        folder = _folder(account)
        recorded = set(store.names(folder))
        for key, owner in owners.items():
            if owner == account and key not in recorded:
                store.write(f"{folder}/{key}", {})
            elif owner != account and key in recorded:
                store.delete(f"{folder}/{key}")


def visible_owners(store: Store, owner: str) -> list[str]:
    """The owner itself, and then those whose data it has taken over."""
    if not owner.startswith(_ACCOUNT):
        return [owner]
    return [owner, *store.names(_folder(owner)), *([LOCAL] if owner == _ACCOUNT + LOCAL else [])]


def _folder(account: str) -> str:
    return f"accounts/{digest(account)}"

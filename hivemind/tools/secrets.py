"""Which files are likely to hold passwords and keys."""

from __future__ import annotations

import re

_NAMES = frozenset(
    (
        *(".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".dev.vars"),
        *("credentials", "credentials.json", ".credentials.json", "kubeconfig", "hivemind-config.json"),
        *("secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml", ".secrets"),
    )
)
_STARTS = (".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_ENDS = (".env", ".pem", ".key", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".tfstate", ".tfvars")
_PLACES = re.compile(r"/\.(?:(?:ssh|aws|gnupg|kube)/|git/config$|docker/config\.json$)")
_MEANT_TO_BE_SHARED = re.compile(r"(?:^|[._-])(?:example|sample|template|dist)(?:\.env)?$|\.pub$")
# The header must be followed by key material, so that code which only names it stays ordinary.
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){1,80}(?:Proc-Type:|Version:|[A-Za-z0-9+/]{16})")


def is_secret_name(path: str) -> bool:
    """`path` has forward slashes."""
    path = "/" + path.lower()
    name = path[path.rfind("/") + 1 :]
    suspect = name in _NAMES or name.startswith(_STARTS) or name.endswith(_ENDS) or _PLACES.search(path)
    return bool(suspect) and not _MEANT_TO_BE_SHARED.search(name)


def holds_private_key(text: str) -> bool:
    return _PRIVATE_KEY.search(text) is not None

"""Which uncommitted files look like secrets, and so must stay off a branch that may be pushed."""

import re

_NAME = re.compile(
    r"""(^|/)(
        \.env(rc|[._-].*)? | [^/]*\.env | \.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)
      | id_(rsa|dsa|ecdsa|ed25519)[^/]* | [^/]*\.(pem|key|p12|pfx|jks|keystore|kdbx|tfstate|tfvars)
      | \.(ssh|aws|gnupg|kube|docker)/.* | \.?(secrets|credentials)/.*
      | local_settings\.py | \.?token(\.(txt|json))?
      | \.?(secrets?|credentials?|api_?keys?)\.(py|[cm]?js|ts|sh)
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
# These words condemn a data file. Code such as `password_rules.py` is judged by what it holds.
_WORD = re.compile(
    r"secret|credential|passw(or)?d|(api|private|access|auth)[_-]?(key|token)|service[_-]?account", re.IGNORECASE
)
_CODE = re.compile(r"\.(py|pyi|[cm]?[jt]sx?|go|rs|rb|java|c|cc|cpp|h)$")
_TEMPLATE = re.compile(r"\.(example|sample|template|dist)$")
_CONTENT = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|\bAKIA[0-9A-Z]{16}\b|\bgh[pousr]_\w{30}|\bgithub_pat_\w{30}|\bxox[abprs]-[\w-]{10}"
    r"|\bsk[-_](ant-|proj-|or-|live[-_])?[\w-]{20}|\bAIza[\w-]{35}|\bhf_[A-Za-z]{30}"
    r"""|(?i:(password|secret(_key)?|api_?key|(access|auth)_?token)["']?\s?[:=]\s?["'][^\s"'{}$<>]{12,}["'])"""
)


def has_secret_name(path: str) -> bool:
    if _TEMPLATE.search(path):
        return False
    return bool(_NAME.search(path) or (_WORD.search(path.rpartition("/")[2]) and not _CODE.search(path)))


def holds_secret(text: str) -> bool:
    return bool(_CONTENT.search(text))

"""The check that a quote is what its source said."""

from hashlib import sha256

from common.bus.blobs import Blobs
from common.messages.scout import Finding


def checksum(quote: str) -> str:
    return sha256(quote.encode()).hexdigest()


def quote_problem(finding: Finding, blobs: Blobs) -> str | None:
    """Why the Finding may not be cited, or None."""
    if not finding.quote or checksum(finding.quote) != finding.sha256:
        return f"the quote from {finding.uri} does not match its sha256"
    if (text := blobs.get(finding.text)) is None:
        return f"the stored text of {finding.uri} is missing or damaged"
    if finding.quote.encode() not in text:
        return f"the quote is not in the stored text of {finding.uri}"
    return None

"""Parsing an agent's XML, within limits. Namespaces are dropped: they differ with every version."""

import codecs
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, TreeBuilder
from xml.sax import ContentHandler, SAXException
from xml.sax.saxutils import escape
from xml.sax.xmlreader import AttributesImpl

from defusedxml.expatreader import DefusedExpatParser

from toolwear.core.errors import ToolwearError
from toolwear_services.gateway.links.text import decoded

MAX_DOCUMENT_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_ELEMENTS = 200_000
_ASSET_CHANGES = {"AssetChanged", "AssetAdded"}
_ENCODING = re.compile(rb"""\s*<\?xml[^>]{0,100}encoding=["']([\w-]+)""")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_MARKUP = re.compile(
    r"<(?P<cdata>!\[CDATA\[).*?(?:]]>|\Z)|&(?P<entity>amp|lt|gt|quot|apos);"
    r"|&#(?P<decimal>[0-9]{1,7});|&#x(?P<hex>[0-9a-fA-F]{1,6});|&|<(?![A-Za-z_/!?])",
    re.DOTALL,
)


class DocumentError(ToolwearError):
    """Its text completes the sentence "The answer to <request> ..."."""


@dataclass(frozen=True, slots=True)
class Observation:
    sequence: int
    item: str  # its dataItemId
    time_s: float | None
    value: str


class _Builder(ContentHandler):
    def __init__(self) -> None:
        super().__init__()
        self.tree = TreeBuilder()
        self._depth = self._elements = 0

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        self._depth += 1
        self._elements += 1
        if self._depth > MAX_DEPTH or self._elements > MAX_ELEMENTS:
            raise DocumentError(f"has over {MAX_ELEMENTS:,} elements or {MAX_DEPTH} levels")
        self.tree.start(name.rpartition(":")[2], dict(attrs.items()))

    def endElement(self, name: str) -> None:
        self._depth -= 1
        self.tree.end(name.rpartition(":")[2])

    def characters(self, content: str) -> None:
        self.tree.data(content)


def parse(content: bytes) -> Element:
    if len(content) > MAX_DOCUMENT_BYTES:
        raise DocumentError(f"has over {MAX_DOCUMENT_BYTES:,} bytes")
    parser, builder = DefusedExpatParser(forbid_dtd=True), _Builder()
    parser.setContentHandler(builder)
    try:
        parser.feed(_well_formed(content))
        parser.close()
    except (SAXException, ValueError, LookupError) as error:  # the last two: a DTD, an unknown encoding
        raise DocumentError(f"is not plain XML ({str(error)[:100]})") from error
    root = builder.tree.close()
    if root is None or not root.tag.startswith("MTConnect"):
        raise DocumentError("is not an MTConnect document")
    return root


def _well_formed(content: bytes) -> str:
    """Agents pass on what an operator typed into a comment, and one such character would void all values."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", errors="replace")
    else:
        declared = _ENCODING.match(content)
        text = decoded(content, declared[1].decode()) if declared else decoded(content)
    return _FORBIDDEN.sub("", _MARKUP.sub(_escaped, text)).lstrip()


def _escaped(found: re.Match[str]) -> str:
    if not (found["decimal"] or found["hex"]):
        return found[0] if found["cdata"] or found["entity"] else escape(found[0])
    code = int(found["decimal"] or "0") or int(found["hex"] or "0", 16)
    is_character = code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF and not _FORBIDDEN.match(chr(code))
    return found[0] if is_character else ""


def header(document: Element, name: str) -> str:
    found = document.find("Header")
    return "" if found is None else found.get(name, "")


def whole_number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) <= 20 else None


def error_of(document: Element) -> str | None:
    """Its code and text. From version 2.6 the code is the element's name."""
    if document.tag != "MTConnectError":
        return None
    errors = [*document.findall("Errors/*"), *document.findall("Error")]
    described = (
        f"{each.get('errorCode', each.tag)}: {' '.join(''.join(each.itertext()).split())}" for each in errors
    )
    return next(described, "no reason given")[:300]


def observations(document: Element, items: Collection[str]) -> list[Observation]:
    """In the order in which they happened: a document groups them by component."""
    return _in_order(each for each in document.iter() if each.get("dataItemId", "") in items)


def _in_order(elements: Iterable[Element]) -> list[Observation]:
    found = [
        Observation(
            whole_number(each.get("sequence", "")) or 0,
            each.get("dataItemId", ""),
            seconds(each.get("timestamp", "")),
            text_of(each),
        )
        for each in elements
    ]
    return sorted(found, key=lambda each: each.sequence)


def asset_changes(document: Element) -> list[Observation]:
    """In order. Each one's value is the asset's id."""
    return _in_order(each for each in document.iter() if each.tag in _ASSET_CHANGES)


def text_of(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


def seconds(timestamp: str) -> float | None:
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

"""The visible text of HTML documents. Plain text passes through untouched."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

MAX_DOCUMENT_BYTES = 50_000_000
MAX_NESTING = 2_000
MAX_ATTRIBUTES = 10_000

TOO_LARGE = f"document over {MAX_DOCUMENT_BYTES // 1_000_000} MB"
TOO_DEEP = f"HTML nested over {MAX_NESTING:,} deep"
TOO_MANY_ATTRIBUTES = f"HTML tag with over {MAX_ATTRIBUTES:,} attributes"

_FIELDS = [
    pa.field(name, pa.string()) for name in ("text", "title", "headings", "links", "problem")
]
_Fields = tuple[str, str, str, str, str | None]

_BLOCKS = (
    "address|article|aside|blockquote|body|br|button|caption|center|dd|details|dialog|dir|div|dl|"
    "dt|fieldset|figcaption|figure|footer|form|h[1-6]|header|hr|legend|li|main|menu|nav|ol|option|"
    "p|pre|section|select|summary|table|td|textarea|th|tr|ul"
)
_STYLING = "b|big|blink|code|em|font|i|nobr|s|small|span|strike|strong|sub|sup|tt|u"
_KNOWN = f"{_BLOCKS}|{_STYLING}|a|head|html|img|link|meta|script|style|title"
_INVISIBLE = ["script", "style", "template", "iframe", "noembed", "noframes"]

_HIDING = {*_INVISIBLE, "plaintext", "textarea", "title", "xmp"}  # Or the tags in them.

# Attributes need values here, so that "a<b and c>d" is no tag.
_ATTRIBUTES = r"""(?:\s++[\w:-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))*+\s*+/?>"""
_OPENS_AS_HTML = re.compile(rf"[\s\ufeff]*+<(?:!doctype\s+html|(?:{_KNOWN}){_ATTRIBUTES})", re.I)
_HOLDS_HTML = re.compile(rf"<(?:/(?:{_KNOWN})\s*+>|br\s*+/?>|(?:a\s++href|img\s++src)\s*+=)", re.I)
_OPENS_AS_PAGE = re.compile(r"[\s\ufeff]*+<(?:!doctype\s+html|(?:html|head)[^<>]*+>\s*+<)", re.I)
_OPENING = re.compile(r"<(!--|[a-zA-Z][\w:-]*+)")
_CLOSING_TAG = re.compile(r"</([a-zA-Z][\w:-]*+)\s*+>")
_REAL_TAG = re.compile(
    rf"<(?:(?:{_KNOWN}|wbr){_ATTRIBUTES}|[\w:-]++[^<>=]*+=|[\w:-]++\s*+/>)", re.I
)
_CODE = re.compile(r"[^<>]*+>(?:\s*+<|[^<]*?[{}=;(])")
_UNCLOSED_BLOCK = re.compile(r"<(?:p|li|hr|dd|dt)>", re.I)
_STRAY_BRACKET = re.compile(r"<(?![!?]|/?[a-zA-Z][\w:-]*+(?:\s[^<>]*+)?/?>)")
_HEADERS = re.compile(r"\s*+(?:HTTP/\d[^\n]*+\n)?(?:[A-Za-z][\w-]*+:[^\n<]*+(?:<\S+@[^\n]*+)?\n)*+")
_HTTP_HEADER = re.compile(
    r"^(?:HTTP/\d|server:|content-(?:type|length):|last-modified:)", re.I | re.M
)
_MAIL_HEADER = re.compile(r"^subject:", re.I | re.M)
_DECLARED_HTML = re.compile(r"^content-type:\s*text/html", re.I | re.M)

_BLOCK_TAG = re.compile(rf"<(?=/?(?:{_BLOCKS})[\s/>])", re.I | re.A)
_STYLING_TAG = re.compile(rf"""</?(?:{_STYLING})(?:\s(?:"[^"<]*+"|[^<>])*+)?>""", re.I)
_CROWDED_TAG = re.compile(
    r"""<[a-zA-Z][^\s<>]*+(?:\s++[^\s<>=]++(?:=(?:"[^"]*+"|'[^']*+'|[^\s<>]*+))?+)"""
    f"{{{MAX_ATTRIBUTES + 1}}}"
)
# With up to this many tags, the parser's worst case is still quick.
_FEW_TAGS = 1_000
_SOME_TAGS = re.compile(rf"(?:<?[^<]*+){{1,{_FEW_TAGS}}}+")
_TEMPLATE_TAG = re.compile(r"(</?)template\b", re.I)


def visible_text(texts: pa.StringArray, keep_prose: bool = True) -> pa.StructArray:
    """Each document's `text`, `title`, `headings` and `links`, or the `problem` that refuses it.

    With `keep_prose`, a tag that a text only mentions, such as a lone `<script>`, stays text.
    """
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    if texts.type != pa.string() or texts.null_count:
        texts = texts.cast(pa.string()).fill_null("")
    changed = {
        row: fields
        for row in _rows_to_inspect(texts)
        if (fields := _inspect(texts[row], keep_prose)) is not None
    }
    if not changed:
        return plain_pages(texts)
    order = np.arange(len(texts))
    order[list(changed)] = len(texts) + np.arange(len(changed))
    by_field = zip(plain_pages(texts).flatten(), zip(*changed.values(), strict=True), strict=True)
    columns = [pa.concat_arrays([old, pa.array(new, pa.string())]) for old, new in by_field]
    return pa.StructArray.from_arrays([column.take(order) for column in columns], fields=_FIELDS)


def plain_pages(texts: pa.StringArray) -> pa.StructArray:
    """Pages whose `text` is just this, and whose other fields are empty."""
    count = len(texts)
    empty = pa.StringArray.from_buffers(
        count, pa.py_buffer(bytes(4 * count + 4)), pa.py_buffer(b"")
    )
    columns = [texts, empty, empty, empty, pa.nulls(count, pa.string())]
    return pa.StructArray.from_arrays(columns, fields=_FIELDS)


def _rows_to_inspect(texts: pa.StringArray) -> list[int]:
    """The rows that hold a `<` or are too large, found in the array's buffers."""
    _, offsets, data = texts.buffers()
    if not len(texts) or not data:
        return []
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    first, last = int(bounds[0]), int(bounds[-1])
    brackets = (np.frombuffer(data, np.uint8, last - first, first) == ord("<")).nonzero()[0]
    if not len(brackets) and last - first <= MAX_DOCUMENT_BYTES:
        return []
    bracketed = np.diff(brackets.searchsorted(bounds - first)) > 0
    return (bracketed | (np.diff(bounds) > MAX_DOCUMENT_BYTES)).nonzero()[0].tolist()


def _inspect(document: pa.StringScalar, keep_prose: bool) -> _Fields | None:
    """The fields of an HTML or refused document; None for plain text."""
    if document.as_buffer().size > MAX_DOCUMENT_BYTES:
        return _refused(TOO_LARGE)
    headers, html = _split_http_headers(document.as_py())
    is_declared = _DECLARED_HTML.search(headers)
    opens_as_html = is_declared or _OPENS_AS_HTML.match(html)
    if not opens_as_html:
        if not _HOLDS_HTML.search(html) and len(_UNCLOSED_BLOCK.findall(html)) < 3:
            return None
        # Prose with a few tags: its other brackets were never escaped.
        html = _STRAY_BRACKET.sub("&lt;", html)
    if keep_prose and not (is_declared or _OPENS_AS_PAGE.match(html)):
        html = _with_mentions_escaped(html, is_prose=not opens_as_html)
    if len(html) > 10 * MAX_ATTRIBUTES and _CROWDED_TAG.search(html):
        return _refused(TOO_MANY_ATTRIBUTES)
    if html.count("<") > _FEW_TAGS:
        # Styling changes no text, and old pages leave thousands of such tags open.
        html = _STYLING_TAG.sub("", html)
        if _nests_too_deep(html):
            return _refused(TOO_DEEP)
    return _page_fields(html)


def _with_mentions_escaped(html: str, is_prose: bool) -> str:
    """Escape the opening tags that would swallow words of a text that is not a whole page.

    Those are the ones that hide all that follows, when they are never closed. In prose they are
    also the closed ones, and unknown tags that are never closed, as in `List<String>`.
    """
    closed = {name.lower() for name in _CLOSING_TAG.findall(html)}
    last_comment_end = html.rfind("-->")

    def escaped(opening: re.Match[str]) -> str:
        name = opening[1].lower()
        if name == "!--":
            is_text = opening.start() > last_comment_end
        elif name in _HIDING:
            is_text = name not in closed or (is_prose and not _holds_code(html, opening))
        else:
            is_text = is_prose and name not in closed and not _REAL_TAG.match(html, opening.start())
        return f"&lt;{opening[1]}" if is_text else opening[0]

    return _OPENING.sub(escaped, html)


def _holds_code(html: str, opening: re.Match[str]) -> bool:
    """Whether an element's content starts as a script or a style sheet does, or is empty."""
    return _CODE.match(html, opening.end(), opening.end() + 1000) is not None


def _refused(reason: str) -> _Fields:
    return "", "", "", "", reason


def _split_http_headers(document: str) -> tuple[str, str]:
    match = _HEADERS.match(document)
    headers = match.group() if match else ""
    if _HTTP_HEADER.search(headers) and not _MAIL_HEADER.search(headers):
        return headers, document[len(headers) :]
    return "", document


def _parse(html: str) -> "LexborHTMLParser":
    from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

    # Mutation events make a long <select> quadratic.
    return LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)


def _nests_too_deep(html: str) -> bool:
    """Parse a stretch at a time, carrying over the elements left open.

    Parsing costs depth times tags, so the whole document cannot be parsed to learn its depth.
    """
    still_open: list[str] = []
    # A template's content would be hidden from the walk below.
    for stretch in _SOME_TAGS.finditer(_TEMPLATE_TAG.sub(r"\1object", html)):
        # The closing comment lands in the innermost open element.
        node = _parse(f"{''.join(still_open)}{stretch.group()}.<!---->").root
        still_open = []
        while node is not None and node.is_element_node:
            still_open.append(f"<{node.tag}>")
            node = node.last_child
        if len(still_open) > MAX_NESTING + len(("html", "body")):
            return True
    return False


def _page_fields(html: str) -> _Fields:
    # To the parser a form feed is white space, so it marks block edges without changing the tree.
    page = _parse(_BLOCK_TAG.sub("\f<", html.lstrip("\ufeff")))
    page.strip_tags(_INVISIBLE)
    titles = page.tags("title")
    for node in titles:
        node.insert_before("\f")
        node.insert_after("\f")
    title = titles[0].text() if titles else ""
    text = page.root.text() if page.root else ""
    return (
        _paragraphs(text),
        " ".join(title.split()),
        _text_of(page, "h1,h2,h3,h4,h5,h6", len(text)),
        _text_of(page, "a[href]", len(text)),
        None,
    )


def _text_of(page: "LexborHTMLParser", selector: str, room: int) -> str:
    parts = []
    for node in page.css(selector):
        parts.append(node.text())
        room -= len(parts[-1])
        if room < 0:  # Unclosed elements nest, and each repeats the text of all inside it.
            break
    return _paragraphs("\f".join(parts))


def _paragraphs(text: str) -> str:
    blocks = [" ".join(block.split()) for block in text.split("\f")]
    return "\n\n".join(filter(None, blocks))

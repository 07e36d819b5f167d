"""A text file's bytes as UTF-8."""

import codecs
import re
from typing import IO

from service.core.errors import UnreadableError, UnsupportedError, UnusableError
from service.core.messages import Upload
from service.core.phrases import quoted

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254"]
_ENCODINGS += ["gb18030", "cp932", "cp949"]
_LEAST_BYTES = 1 << 10
_CHARSET = re.compile(r'charset="?([\w.:-]{1,40})', re.IGNORECASE)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")


def to_utf8(upload: Upload, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 without a byte-order mark, and the encoding that it came in."""
    content = upload.content
    encoding = encoding or next(iter(_CHARSET.findall(upload.media_type)), None)
    if encoding in (None, "utf-8") and content.isascii() and b"\0" not in content:
        encoding = "utf-8"
    else:
        if encoding is None:
            encoding = _detect_encoding(content)
        content = _recode(content, encoding)
    if len(_CONTROL.findall(content, 0, 1000)) > 4 + min(len(content), 1000) // 20:
        raise UnsupportedError(
            "The file is not a table in a known format. Send CSV, JSON Lines, xlsx, Parquet, "
            "Arrow or .npy; if it is text, set `encoding`."
        )
    return content, encoding


class Utf8Reader:
    """A text file in pieces. The first piece that is not ASCII decides the encoding."""

    def __init__(self, file: IO[bytes], media_type: str, encoding: str | None) -> None:
        self._file, self._media_type, self._given = file, media_type, encoding
        self._decoder: codecs.IncrementalDecoder | None = None
        self.encoding = "utf-8"

    def read(self, size: int) -> bytes:
        """About so many bytes, and none only at the end."""
        size = max(size, _LEAST_BYTES)
        start, content = self._file.tell(), self._file.read(size)
        if self._decoder is None:
            is_ascii = content.isascii() and b"\0" not in content
            if is_ascii and start:
                return content
            if b"\0" not in content:  # So that no character is cut in two.
                content += self._file.readline(_LEAST_BYTES << 10)
            sample = content[: len(content) // 2 * 2] if b"\0" in content else content
            _, self.encoding = to_utf8(Upload(sample, self._media_type), self._given)
            if content.isascii() and self.encoding == "utf-8":
                return content
            self._decoder = codecs.getincrementaldecoder(self.encoding)()
        try:
            text = self._decoder.decode(content, final=len(content) < size)
        except UnicodeError as error:
            raise _invalid(self.encoding, error, start) from error
        return (text if start else text.removeprefix("\ufeff")).encode()


def _detect_encoding(content: bytes) -> str:
    import chardet

    # Digits say nothing of a language, and drown the few words. UTF-16 must stay whole.
    text = content if b"\0" in content else content.translate(None, b"0123456789.")
    found = chardet.detect_all(
        text, ignore_threshold=True, max_bytes=len(text), include_encodings=_ENCODINGS
    )
    scores = {(each["encoding"] or "utf-8").lower(): each["confidence"] for each in found}
    best = max(scores, key=lambda encoding: scores[encoding])
    # Short Western text fits several code pages about equally, so another must clearly beat it.
    western = scores.get("windows-1252")
    if western is None or scores[best] > 2 * western + 0.001:
        return best
    if scores[best] > 1.55 * western + 0.001:
        raise UnusableError(
            f"The text fits two encodings. Send encoding={best}, or encoding=windows-1252 for a "
            "language of Western Europe."
        )
    return "windows-1252"


def _recode(content: bytes, encoding: str) -> bytes:
    try:
        # These two are no file encodings, and take quadratic time.
        if (codec := codecs.lookup(encoding).name) in ("punycode", "idna"):
            raise LookupError
        text = content.decode(encoding)
        recoded = content if codec in ("utf-8", "utf-8-sig") else text.encode()
        return recoded.removeprefix(codecs.BOM_UTF8)
    except UnicodeError as error:
        raise _invalid(encoding, error) from error
    except (LookupError, ValueError) as error:
        raise UnusableError(
            f"Unknown `encoding` {quoted(encoding)}: use a name such as utf-8 or cp1252."
        ) from error


def _invalid(encoding: str, error: UnicodeError, before: int = 0) -> UnreadableError:
    where = f" at byte {before + error.start:,}" if isinstance(error, UnicodeDecodeError) else ""
    return UnreadableError(
        f"The file is not valid {encoding} text{where}. Set `encoding`, or send CSV, "
        "JSON Lines, xlsx, Parquet, Arrow or .npy."
    )

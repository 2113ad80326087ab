"""Noticing that an H.264 stream has lost a picture, which FFmpeg's decoder hides.

It paints on from the wrong reference and flags nothing. Timestamps alone cannot tell, since cameras
slow down at night, but each picture's header counts the references before it (ITU-T H.264, 7.4.3).
"""

import re
from collections import deque
from dataclasses import dataclass

_START_CODE = re.compile(b"\0\0\1(?=.)", re.DOTALL)
_SLICE, _IDR_SLICE, _SEQUENCE = 1, 5, 7
_SLICE_HEADER_BYTES, _SEQUENCE_BYTES = 16, 1024
_PROFILES_WITHOUT_CHROMA_FORMAT = (66, 77, 88)


class _Bits:
    """Reads a header's fields, and raises ValueError past its end."""

    def __init__(self, data: bytes | memoryview) -> None:
        plain = bytes(data).replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(plain), 8 * len(plain)

    def fixed(self, count: int) -> int:
        self._left -= count
        field, self._value = self._value >> self._left, self._value & ((1 << self._left) - 1)
        return field

    def golomb(self) -> int:
        return self.fixed(2 * (self._left - self._value.bit_length()) + 1) - 1

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()


@dataclass(frozen=True, slots=True)
class _Numbering:
    """How a sequence numbers its pictures."""

    bits_before: int
    bits: int
    gaps_allowed: bool
    interlaced: bool


class FrameCounter:
    """Follows `frame_num` through packets with start codes, as RTSP and MPEG-TS give them."""

    def __init__(self, extradata: bytes) -> None:
        self._numbering: _Numbering | None = None
        self._last_reference: int | None = None
        self._stamps: deque[int] = deque(maxlen=4)
        self.follows(extradata, None)

    def follows(self, packet: bytes | memoryview, stamp: int | None) -> bool:
        """Take the next packet, and say whether no picture that it may depend on is missing."""
        if stamp is not None:
            self._stamps.append(stamp)
        try:
            for code in _START_CODE.finditer(packet):
                header, start = packet[code.end()], code.end() + 1
                if header & 0x1F == _SEQUENCE:
                    self._numbering = _numbering(_Bits(packet[start : start + _SEQUENCE_BYTES]))
                elif header & 0x1F in (_SLICE, _IDR_SLICE):
                    return self._count(header, _Bits(packet[start : start + _SLICE_HEADER_BYTES]))
        except ValueError:
            return False
        return True

    def _count(self, header: int, bits: _Bits) -> bool:
        if (numbering := self._numbering) is None or numbering.gaps_allowed:
            return True
        bits.skip_golombs(3)  # the first macroblock, the slice's type and its parameter set
        bits.fixed(numbering.bits_before)
        number, last = bits.fixed(numbering.bits), self._last_reference
        if header & 0x60:  # later pictures refer to this one
            self._last_reference = number
        if last is None or header & 0x1F == _IDR_SLICE:
            return True
        cycle = 1 << numbering.bits
        if number == last:  # as in the second of two fields
            return numbering.interlaced and bool(bits.fixed(1))
        return (number - last) % cycle == 1 and not self._skipped_whole(cycle)

    def _skipped_whole(self, cycle: int) -> bool:
        """Say whether a steady clock shows a gap that brought the count full circle."""
        if len(self._stamps) < 4:
            return False
        first, second, third, last = self._stamps
        step = third - second
        if step <= 0 or abs(second - first - step) > step / 20:
            return False
        missing = round((last - third) / step) - 1
        return missing > 0 and missing % cycle == 0


def _numbering(bits: _Bits) -> _Numbering:
    """Read a sequence parameter set (7.3.2.1.1)."""
    profile, separate_planes = bits.fixed(24) >> 16, 0
    bits.golomb()  # its id
    if profile not in _PROFILES_WITHOUT_CHROMA_FORMAT:
        full_chroma = bits.golomb() == 3
        separate_planes = bits.fixed(1) if full_chroma else 0
        bits.skip_golombs(2)  # the depths
        if bits.fixed(2) & 1:
            for index in range(12 if full_chroma else 8):
                if bits.fixed(1):
                    _skip_scaling_list(bits, 16 if index < 6 else 64)
    width, order_type = bits.golomb() + 4, bits.golomb()
    if order_type == 0:
        bits.golomb()
    elif order_type == 1:
        bits.fixed(1)
        bits.skip_golombs(2)
        bits.skip_golombs(bits.golomb())
    bits.golomb()  # how many references
    gaps_allowed = bool(bits.fixed(1))
    bits.skip_golombs(2)  # the size
    return _Numbering(2 * separate_planes, width, gaps_allowed, interlaced=not bits.fixed(1))


def _skip_scaling_list(bits: _Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return

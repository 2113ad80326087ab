"""Keeping a live stream's damaged pictures from the parsers, which could misread them."""

import av
from av.video.codeccontext import VideoCodecContext

from hdtd.h264 import FrameCounter


class LiveDecoder:
    """Decodes from a keyframe until something is damaged or missing, then from the next keyframe.

    Attributes:
        waiting: Whether the last packet was of no use for that reason.
    """

    def __init__(self, codec: VideoCodecContext) -> None:
        self.waiting = True
        self._codec, self._counter = codec, None
        extradata = codec.extradata or b""
        if codec.name == "h264" and not extradata.startswith(b"\1"):  # FLV and MP4 have no codes
            self._counter = FrameCounter(extradata)
        if codec.name == "hevc":  # or it would withhold them without a word
            codec.options["flags"] = "+output_corrupt"

    def decode(self, packet: "av.Packet[av.VideoStream]") -> list[av.VideoFrame]:
        """Return the sound pictures that the next packet completes."""
        follows = True
        if self._counter and packet.size:
            follows = self._counter.follows(memoryview(packet), packet.dts)
        if not follows or packet.is_corrupt:
            self._give_up()
        if packet.is_corrupt or (self.waiting and not packet.is_keyframe):
            return []
        self.waiting = False
        try:
            pictures = self._codec.decode(packet)
        except av.FFmpegError:  # decoders report bad data under several names
            self._give_up()
            return []
        if any(picture.is_corrupt for picture in pictures):
            self._give_up()
            return []
        return pictures

    def _give_up(self) -> None:
        if not self.waiting:
            self._codec.flush_buffers()  # it must not paint on from what it has
        self.waiting = True

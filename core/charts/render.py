"""From a spec to a picture, with no browser and no network."""

import re
import resource
from functools import cache
from types import ModuleType

import orjson

from core.charts.style import FONT, Spec

_PIXELS_PER_POINT = 2
_ENGINE_BYTES = 3 << 28
_CHINESE = re.compile("[\u3040-\u9fff]")


def as_svg(spec: Spec) -> str:
    return str(_converter().vegalite_to_svg(_with_font(spec), allowed_base_urls=[]))


def as_png(spec: Spec) -> bytes:
    return bytes(
        _converter().vegalite_to_png(
            _with_font(spec), scale=_PIXELS_PER_POINT, allowed_base_urls=[]
        )
    )


def _with_font(spec: Spec) -> Spec:
    """Left to fall back, the converter may set Chinese in a serif face."""
    if not _CHINESE.search(orjson.dumps(spec, default=float).decode()):
        return spec
    return spec | {"config": spec["config"] | {"font": f"'Noto Sans SC', {FONT}"}}


@cache
def _converter() -> ModuleType:
    """It brings a Latin font, and takes any other letter from whichever font has it."""
    _make_room_for_the_engine()
    import vl_convert
    from pylopdf_fonts_zh_cn import sans_path

    vl_convert.register_font_directory(str(sans_path().parent))
    return vl_convert


def _make_room_for_the_engine() -> None:
    """V8 maps over 500 MB that it never touches, and aborts the process if a limit forbids that."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft != resource.RLIM_INFINITY:
        wider = soft + _ENGINE_BYTES
        resource.setrlimit(
            resource.RLIMIT_DATA,
            (wider if hard == resource.RLIM_INFINITY else min(wider, hard), hard),
        )

"""From a spec to a picture, with no browser and no network."""

from core.charts.style import Spec

_PIXELS_PER_POINT = 2


def as_svg(spec: Spec) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def as_png(spec: Spec) -> bytes:
    import vl_convert

    return vl_convert.vegalite_to_png(spec, scale=_PIXELS_PER_POINT, allowed_base_urls=[])

"""Items as browsers get them: drawn afresh from the pixels, so that no name or metadata of a file goes along."""

import base64
from typing import Any

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.display import Display, composite, png_bytes, propose_display
from cytoquorum.analysis.imaging.image import Image
from cytoquorum.annotate.images import load_image
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Turn


def png(study: Study, image: Image) -> bytes:
    """The image in the study's display. A finished 8-bit picture, such as an example, is shown as it is."""
    own = propose_display([image]) if not study.display or image.is_rgb else None
    if own and own.is_plain and not study.display:
        return png_bytes(composite(image.pixels, own))
    if not study.display:
        raise InputError("Add the study's images first: they set how pictures of this kind are shown.")
    return png_bytes(composite(image.pixels, Display.from_json(study.display)))


def for_observer(observer: Observer, turn: Turn) -> dict[str, Any]:
    """What `viewer.js` needs to show a turn. It travels inside the reply to an earlier vote."""
    pixels = composite(load_image(turn.item.file).pixels, Display.from_json(observer.study.display))
    return {"src": "data:image/png;base64," + base64.b64encode(png_bytes(pixels)).decode()}

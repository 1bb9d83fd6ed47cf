"""An MJCF, URDF or SDF model as text, without its names, comments, layout, paths and looks."""

from xml.etree.ElementTree import Element

from sage_core.xml_tree import parse_xml

_LOOKS = {"visual", "light", "texture", "material", "rgba", "gui", "scene", "skin"}
_PATHS = {"file", "filename", "uri", "meshdir", "texturedir", "assetdir"}
# The values of these are names that the model's author chose.
_NAMING = ("name", "class", "model")


def model_text(xml: bytes) -> str:
    """Raises ExpatError if it is not XML."""
    root = parse_xml(xml)
    names = {each.attrib[key] for each in root.iter() for key in _NAMING if key in each.attrib}
    numbers: dict[str, int] = {}

    def value(text: str) -> str:
        if text.strip() in names:
            return f"v{numbers.setdefault(text.strip(), len(numbers))}"
        return " ".join(map(_word, text.split()))

    def written(element: Element) -> str:
        if element.tag in _LOOKS or element.tag in _PATHS:
            return ""
        keys = sorted(element.attrib.keys() - _LOOKS - _PATHS)
        parts = [f"{k}={value(element.attrib[k])}" for k in keys if not k.startswith("xmlns")]
        parts += [value(element.text or ""), *map(written, element)]
        return f"{element.tag}({','.join(filter(None, parts))})"

    return written(root)


def _word(text: str) -> str:
    try:
        return f"{float(text):.12g}"
    except ValueError:
        return text

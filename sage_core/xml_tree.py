"""Parse the XML of a robot's model, or of a world."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat


def parse_xml(text: str | bytes) -> Element:
    """Without namespaces, because SDF files use prefixes such as gz: that they never declare.

    Blank lines at the start are skipped. It raises ExpatError.
    """
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(text.lstrip(), True)
    return builder.close()

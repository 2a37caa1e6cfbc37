"""How QGIS draws a GeoPackage of ours."""

from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from roaddmg.core.features import BLOCKING, GRADE_COLOURS, NOT_ANALYSED, POSSIBLY_DAMAGED


class Style(NamedTuple):
    """Lines coloured by the value of one field."""

    field: str
    colours: dict[str, str]
    bold: tuple[str, ...] = ()
    dashed: tuple[str, ...] = ()


GRADE_STYLE = Style("damage_gra", GRADE_COLOURS, (*BLOCKING, POSSIBLY_DAMAGED), (NOT_ANALYSED,))


def qml(style: Style) -> str:
    """The style as a QGIS layer style."""
    root = Element("qgis", version="3.28.0", styleCategories="Symbology")
    renderer = SubElement(
        root, "renderer-v2", type="categorizedSymbol", attr=style.field, symbollevels="1"
    )
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, (value, colour) in enumerate(style.colours.items()):
        name, bold = str(number), value in style.bold
        SubElement(categories, "category", value=value, label=value, symbol=name, render="true")
        symbol = SubElement(symbols, "symbol", type="line", name=name, alpha="1")
        layer = SubElement(
            symbol, "layer", {"class": "SimpleLine", "enabled": "1", "pass": str(int(bold))}
        )
        options = SubElement(layer, "Option", type="Map")
        for option, setting in (
            ("line_color", ",".join(map(str, bytes.fromhex(f"{colour[1:]}ff")))),
            ("line_style", "dash" if value in style.dashed else "solid"),
            ("line_width", "0.9" if bold else "0.35"),
            ("line_width_unit", "MM"),
            ("capstyle", "flat"),
        ):
            SubElement(options, "Option", type="QString", name=option, value=setting)
    return tostring(root, encoding="unicode")

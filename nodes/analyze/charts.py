"""Makes each saved chart legible, whatever fonts its script asked for."""
import itertools
import logging
import warnings

from read_notes import say

CHART_DOUBTS = []


def fonts_for(characters):
    """The installed families that between them draw the characters, and those that none does."""
    from matplotlib import font_manager

    families, lacking = [], set(characters)
    # Han characters differ in shape by region, and a collection lists Japanese first.
    rank = lambda font: (font.name != "DejaVu Sans", "Sans" not in font.name, not font.name.endswith(" SC"), "Mono" in font.name, font.name)
    for font in sorted(font_manager.fontManager.ttflist, key=rank):
        if lacking and font.style == "normal" and "Last Resort" not in font.name:
            face = font_manager.get_font(font.fname)
            drawn = {character for character in lacking if face.get_char_index(ord(character))}
            families += [font.name] * bool(drawn)
            lacking -= drawn
    return families, lacking


def keep_charts_legible():
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "Glyph .* missing")
    matplotlib.rcParams.update({"savefig.bbox": "tight", "savefig.dpi": 130, "axes.formatter.useoffset": False, "axes.formatter.limits": (-6, 12)})
    save = Figure.savefig

    def savefig(figure, *arguments, **options):
        figure.draw_without_rendering()  # Ticks get their labels here.
        texts = figure.findobj(Text)
        families, lacking = fonts_for({character for text in texts for character in text.get_text() if not character.isspace()})
        for text in texts:
            text.set_fontfamily(families or "DejaVu Sans")
            # Two prices are no formula.
            text.set_parse_math("\\" in text.get_text())
        if lacking:
            example = "".join(sorted(lacking)[:5])
            CHART_DOUBTS.append(say(f"No installed font has {example}, so a chart shows boxes. Install one, such as Noto Sans CJK", f"没有可显示“{example}”的字体，图表中会出现方框。请安装 Noto Sans CJK 等字体"))
        for axes in figure.axes:
            labels = [label for label in axes.get_xticklabels() if label.get_text()]
            if any(a.get_rotation() == 0 and a.get_window_extent().overlaps(b.get_window_extent()) for a, b in itertools.pairwise(labels)):
                for label in labels:
                    label.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
        if not figure.get_constrained_layout():
            figure.tight_layout()
        return save(figure, *arguments, **options)

    Figure.savefig = savefig

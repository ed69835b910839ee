"""What scripts import: `tables`, `cells`, and `publish`, which makes the report."""
import functools
import itertools
import json
import os
import re
import sys
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from read_files import sheets_of
from read_layout import read_tables
from read_notes import say, some
from charts import CHART_DOUBTS, keep_charts_legible

__all__ = ["tables", "cells", "publish"]
# Set at the end of data.py. PLACES has the file and the sheet of each table.
REPORT, ENCODING, PLACES = "", "", {}
# Loading matplotlib takes a while.
if "savefig" in Path(getattr(sys.modules["__main__"], "__file__", os.devnull)).read_text("utf-8"):
    keep_charts_legible()
HERE = Path(__file__).resolve().parent
os.chdir(HERE)


@functools.cache
def reading():
    return read_tables(dict.fromkeys(path for path, _ in PLACES.values()), ENCODING)


def __getattr__(name):
    if name != "tables":
        raise AttributeError(name)
    return reading()[0]


def cells(name):
    """The sheet of a table as the file has it, by row number: nothing is left out, filled in or converted."""
    path, title = PLACES[name]
    return next(sheet.grid for sheet in sheets_of(path, ENCODING, []) if sheet.title == title).dropna(how="all", axis=1)


def plain(value):
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("index")
    if isinstance(value, (dict, pd.Series)) and len(set(map(label, value.keys()))) < len(value):
        raise ValueError("a published table has the same label twice, so a row would be lost")
    if isinstance(value, (dict, pd.Series)):
        return {label(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if pd.isna(value) or value in (float("inf"), float("-inf")):
        return None
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**53):
        return value
    return str(value).removesuffix(" 00:00:00")


def label(key):
    if isinstance(key, tuple):
        return " / ".join(map(label, key))
    return str(int(key) if isinstance(key, float) and key.is_integer() else plain(key))


def markdown_table(lines):
    lines = [lines[0], ["---"] * len(lines[0]), *lines[1:]]
    return "\n\n" + "\n".join("| " + " | ".join(line) + " |" for line in lines) + "\n\n"


def text(value, spec="", titles=("", "")):
    """A value as Markdown. Text from the data stays text. `titles` are those of a table's labels and values."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, list):
        return ", ".join(text(item, spec) for item in value)
    if isinstance(value, dict):
        rows = {key: item if isinstance(item, dict) else {titles[1]: item} for key, item in value.items()}
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        lines = [[text(str(key)), *(text(row.get(column), spec) for column in columns)] for key, row in rows.items()]
        return markdown_table([[text(title) for title in (titles[0], *columns)], *lines])
    if isinstance(value, str) or value is None:
        return re.sub(r"[\\`*\[\]<>|]", r"\\\g<0>", " ".join((value or "").split()))
    if isinstance(value, float) and not spec:
        return f"{value:.2f}".rstrip("0").rstrip(".") if abs(value) >= 1 else f"{value:.3g}"
    return format(value, spec)


def how_it_was_read():
    """The report's last section. No model writes it."""
    _, accounts, _, passed_over = reading()
    parts = [say("## How the data was read", "## 数据读取说明")]
    doubts = [doubt for account in accounts.values() for doubt in account.doubts] + CHART_DOUBTS + passed_over
    parts.append("\n".join(f"- {text(doubt)}" for doubt in doubts))
    for account in accounts.values():
        lines = [f"**{text(account.source)}**" + say(f": {account.rows} rows read.", f"：读取 {account.rows} 行。"), ""]
        if account.header:
            lines.append(say(f"- Header: row {some(account.header)}", f"- 表头：第 {some(account.header)} 行"))
        for reason, (rows, words) in account.left_out.items():
            listed, example = some(rows, 40), text(words[0])
            lines.append(say(f"- Left out ({reason}): row {listed}, as in “{example}”", f"- 未计入（{reason}）：第 {listed} 行，如“{example}”"))
        if not account.left_out:
            lines.append(say("- No row with content is left out", "- 没有略去任何有内容的行"))
        titles = say(["Column", "Type", "Conversion"], ["列", "类型", "转换"])
        columns = [[text(name), text(kind), text("; ".join(changes))] for name, (kind, changes) in account.columns.items()]
        if len(columns) > 12:
            runs = itertools.groupby(columns, key=lambda column: column[1:])
            columns = [[", ".join(name for name, *_ in run), *alike] for alike, run in runs]
        parts.append("\n".join(lines) + markdown_table([titles, *columns]))
    return "\n\n".join(parts)


def publish(figures, template=""):
    """Fills each {name} or {name:format} of the template with that figure."""
    titles = {
        name: (" / ".join(str(part) for part in value.index.names if part), str(value.name or "") if value.ndim == 1 else "")
        for name, value in figures.items()
        if isinstance(value, (pd.Series, pd.DataFrame))
    }
    figures = plain(figures)

    def fill(match):
        if match[1] not in figures:
            raise KeyError(f"{match[0]} in the report is not one of the figures {list(figures)}")
        return text(figures[match[1]], match[2] or "", titles.get(match[1], ("", "")))

    def link(match):
        if not (HERE / match[2]).is_file() or "/" in match[2]:
            raise FileNotFoundError(f"the report shows {match[2]}, which is not a chart saved beside the script")
        return f"{match[1]}({quote(f'{HERE.name}/{match[2]}')})"

    report = re.sub(r"\{([^{}:]+)(?::([^{}]*))?\}", fill, re.sub(r"(!\[[^\]]*\])\(([^)]*)\)", link, template))
    report += f"\n\n{how_it_was_read()}" if template else ""
    report = re.sub(r"\n{3,}", "\n\n", report).strip() + "\n"
    if "TERCET_OUT" in os.environ:
        result = {"figures": figures, "template": template, "report": report, "doubts": CHART_DOUBTS}
        Path(os.environ["TERCET_OUT"], "result").write_text(json.dumps(result))
    elif template:
        (HERE.parent / REPORT).write_text(report, encoding="utf-8")
    else:
        print(figures)

"""The tables of this analysis, and `publish`, which makes its report. To make it again: python3 analysis.py"""
import json
import os
import re
from pathlib import Path
from urllib.parse import quote

import pandas as pd

HERE = Path(__file__).resolve().parent
os.chdir(HERE)


def plain(value):
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("index")
    if isinstance(value, (dict, pd.Series)):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if pd.isna(value) or value in (float("inf"), float("-inf")):
        return None
    return value if isinstance(value, (bool, int, float)) else str(value)


def text(value, spec=""):
    """A value as Markdown. Text from the data stays text."""
    if isinstance(value, list):
        return ", ".join(text(item, spec) for item in value)
    if isinstance(value, dict):
        rows = {key: item if isinstance(item, dict) else {"": item} for key, item in value.items()}
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        lines = [["", *map(text, columns)], ["---"] * (len(columns) + 1)]
        lines += [[text(key), *(text(row.get(column), spec) for column in columns)] for key, row in rows.items()]
        return "\n\n" + "\n".join("| " + " | ".join(line) + " |" for line in lines) + "\n\n"
    if isinstance(value, str) or value is None:
        return re.sub(r"[\\`*\[\]<>|]", r"\\\g<0>", " ".join((value or "").split()))
    if isinstance(value, float) and not spec:
        return f"{value:.2f}".rstrip("0").rstrip(".") if abs(value) >= 1 else f"{value:.3g}"
    return format(value, spec)


def publish(figures, template=""):
    """Fills each {name} or {name:format} of the template with that figure."""
    figures = plain(figures)

    def fill(match):
        if match[1] not in figures:
            raise KeyError(f"{match[0]} in the report is not one of the figures {list(figures)}")
        return text(figures[match[1]], match[2] or "")

    def link(match):
        if not (HERE / match[2]).is_file() or "/" in match[2]:
            raise FileNotFoundError(f"the report shows {match[2]}, which is not a chart saved beside the script")
        return f"{match[1]}({quote(f'{HERE.name}/{match[2]}')})"

    report = re.sub(r"\{([^{}:]+)(?::([^{}]*))?\}", fill, re.sub(r"(!\[[^\]]*\])\(([^)]*)\)", link, template))
    report = re.sub(r"\n{3,}", "\n\n", report).strip() + "\n"
    if "TERCET_OUT" in os.environ:
        result = {"figures": figures, "template": template, "report": report}
        Path(os.environ["TERCET_OUT"], "result").write_text(json.dumps(result))
    elif template:
        (HERE.parent / REPORT).write_text(report, encoding="utf-8")
    else:
        print(figures)

"""Usage: read_tables.py ENCODING FILE... Finds the pandas call that reads each table, and profiles the result."""
import csv
import itertools
import json
import os
import re
import sys
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError

try:
    import clevercsv as sniffing
except ImportError:  # It needs a C compiler on a Python for which it has no wheel.
    sniffing = csv

TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|合计|总计|小计", re.I)
# A number with its unit or grouping, which pandas leaves as text.
DRESSED_NUMBER = r"(?!\d\d?\.\d\d?\.)[-+−(]?[$€£¥]? ?[-−]?\d[\d.,'’ \u00a0\u202f]*[%$€£¥元]?[)-]?"


class Unreadable(Exception):
    pass


def header_row(rows):
    """The first row that is about as full as the table. Titles and notes above it are not."""
    filled = [sum(1 for cell in row if pd.notna(cell) and str(cell).strip()) for row in rows]
    return next((index for index, count in enumerate(filled) if count > max(filled) / 2), 0)


def csv_call(path, encoding):
    with open(path, encoding=encoding, newline="") as file:
        lines = list(itertools.islice(file, 200))
    body = [line for line in lines if line.strip()]
    try:
        dialect = sniffing.Sniffer().sniff("".join(body[len(body) // 3 :]), delimiters=[",", ";", "\t", "|"])
    except csv.Error:
        dialect = None
    separator = (dialect and dialect.delimiter) or ","
    rows = list(csv.reader(lines, delimiter=separator))
    top = 1 if re.match(r"sep=.\s*$", "".join(lines[:1])) else 0
    top += header_row(rows[top:])
    if any(any(row[len(rows[top]) :]) for row in rows[top:]):
        raise Unreadable(f"{path} has rows with more cells than its header", "Quote the cells that hold the separator.")
    cells = [cell.strip() for row in rows[top + 1 :] for cell in row]
    has = lambda pattern: any(re.fullmatch(pattern, cell) for cell in cells)
    # 1,234 alone could be either kind of comma, so it decides nothing.
    has_decimal_commas = has(r"-?\d+,(\d\d?|\d{4,})") and not has(r"-?\d+\.(\d\d?|\d{4,})")
    options = f"sep={separator!r}, skiprows={top}, encoding={encoding!r}, decimal={',' if has_decimal_commas else '.'!r}"
    return f"pd.read_csv({path!r}, {options}, index_col=False, skipinitialspace=True, low_memory=False, {GAPS})"


# "NA" is also Namibia and North America, so it is not taken for a gap.
GAPS = "keep_default_na=False, na_values=['', 'NaN', 'nan', 'NULL', 'null', 'N/A', 'n/a', '#N/A']"


def calls_for(path, encoding):
    name, suffix = Path(path).stem, Path(path).suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"):
        sheets = pd.read_excel(path, sheet_name=None, header=None, nrows=200, engine="calamine")
        sheets = {title: top for title, top in sheets.items() if not top.empty}
        call = "pd.read_excel({!r}, sheet_name={!r}, skiprows={}, engine='calamine', {})".format
        return {
            f"{name}/{title}" if len(sheets) > 1 else name: call(path, title, header_row(top.values.tolist()), GAPS)
            for title, top in sheets.items()
        }
    if suffix in (".jsonl", ".ndjson"):
        return {name: f"pd.json_normalize([json.loads(line) for line in open({path!r}, encoding={encoding!r}) if line.strip()])"}
    if suffix == ".json":
        load = f"json.load(open({path!r}, encoding={encoding!r}))"
        top = eval(load)
        lists = [key for key, value in top.items() if value and isinstance(value, list)] if isinstance(top, dict) else []
        if lists and not any(isinstance(top[key][0], dict) for key in lists):
            return {name: f"pd.DataFrame({load})"}
        lists = [key for key in lists if isinstance(top[key][0], dict)]
        nested = {f"{name}/{key}" if len(lists) > 1 else name: f"pd.json_normalize({load}[{key!r}])" for key in lists}
        return nested or {name: f"pd.json_normalize({load})"}
    return {name: csv_call(path, encoding)}


TIDY = r'''
import unicodedata

# NFKC on a whole text would also turn 10² into 102.
WIDE_OR_SPACE = "[\u00a0\u2000-\u200a\u202f\u3000\uff00-\uffef]+"


def narrow(match):
    return unicodedata.normalize("NFKC", match[0])


def as_numbers(texts):
    """The texts as numbers, if they all are, and can be read in only one way. Codes such as 007 are not."""
    signed = texts.str.replace("−", "-").str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)
    if signed.str.fullmatch(r"-?(?:0|[1-9]\d{0,14})").all():
        return pd.to_numeric(signed)
    for group, point in [("[,' ]", r"\."), ("[.' ]", ",")]:
        # 1.234 and 1,234 prove nothing: some number must show which sign is the decimal one.
        proof = rf"{point}(?:\d\d?|\d{{4,}})$|(?:{group}\d{{3}}|\d{{4}}|\b0){point}"
        number = rf"-?(?:0|[1-9]\d{{0,2}}(?:{group}\d{{3}}){{1,4}}|[1-9]\d{{0,14}})(?:{point}\d+)?"
        if signed.str.fullmatch(number).all() and signed.str.contains(proof).any():
            return pd.to_numeric(signed.str.replace(group, "", regex=True).str.replace(",", "."))
    return None


def tidy(table):
    """Drops blank rows and columns, spells each text one way, and converts numbers that were saved as text."""
    for name in table.select_dtypes(["object", "string"]):
        cells = table[name].dropna()
        # Lists and objects from JSON stay as they are.
        if pd.api.types.infer_dtype(cells) != "string" and not set(map(type, cells)) <= {str, int, float}:
            continue
        cells = pd.Series(cells.unique(), dtype=object)
        texts = cells.astype(str).str.normalize("NFC").str.replace(WIDE_OR_SPACE, narrow, regex=True).str.strip()
        texts = texts[texts != ""]
        numbers = as_numbers(texts) if texts.head(50).str.fullmatch(r"[-−()\d.,' ]+").all() else None
        table[name] = table[name].map(dict(zip(cells[texts.index], texts if numbers is None else numbers)))
    blank = [name for name in table if str(name).startswith("Unnamed: ") and table[name].isna().all()]
    return table.drop(columns=blank).dropna(how="all").rename(columns=lambda name: str(name).strip())
'''
exec(TIDY)


def refuse_mixed(path, table):
    """Text in a column of numbers would be summed wrongly, or by guesswork, in both computations alike."""
    for name in table.select_dtypes(["object", "string"]):
        cells = table[name].dropna().head(10_000).astype(str)
        if (cells == name).sum() and sum(table[other].astype(str).eq(other).any() for other in table) > 1:
            raise Unreadable(f"{path} repeats its header further down", "Keep one header row.")
        is_text = pd.to_numeric(cells, errors="coerce").isna() & ~cells.str.fullmatch(DRESSED_NUMBER)
        if 0 < is_text.mean() <= 0.25 and cells.str.fullmatch(r"-?\d+\.\d+").any():
            cause = f'In {path}, column {name} holds numbers, and also "{cells[is_text].iloc[0][:40]}"'
            raise Unreadable(cause, "Make that cell a number or empty, or remove its row.")
        unclear = cells[cells.str.fullmatch(r"-?\d{1,3}[.,]\d{3}")]
        if len(unclear) and cells.str.fullmatch(r"-?\d+|-?\d{1,3}[.,]\d{3}").all():
            cause = f'In {path}, "{unclear.iloc[0]}" in column {name} could have a decimal sign or a thousands separator'
            raise Unreadable(cause, "Save the numbers without thousands separators, and with decimal points.")


def describe(name, table):
    lines = [f"tables[{name!r}]: {len(table)} rows"]
    for title in table.columns[:80]:
        column = table[title].dropna()
        if pd.api.types.is_numeric_dtype(column):
            facts = f"{column.min()} to {column.max()}"
        else:
            column = column.astype(str)
            common = [value[:40] for value in column.value_counts().index[:5]]
            is_number = len(column) and column.head(1000).str.fullmatch(DRESSED_NUMBER).mean() > 0.8
            facts = f"{column.nunique()} distinct, such as {common}" + ("; numbers stored as text: convert them" if is_number else "")
            spellings = pd.Series(column.unique()[:10_000])
            alike = spellings[spellings.str.casefold().str.rstrip(".").duplicated(keep=False)].tolist()[:4]
            facts += f"; {alike} may be one value: merge them, and say so" if alike else ""
        lines.append(f"- {title!r} ({table[title].dtype}, {len(table) - len(column)} missing): {facts}")
    rows = table.iloc[:3, :80].map(lambda cell: str(cell)[:40])
    return "\n".join([*lines, "First rows:", rows.to_csv(index=False).strip()])


def profile(encoding, paths):
    loader, descriptions = {}, []
    for path in paths:
        try:
            for name, call in calls_for(path, encoding).items():
                call = f"tidy({call})"
                table = eval(call)
                if len(table) and any(TOTAL.fullmatch(str(cell)) for cell in table.iloc[-1].dropna().head(1)):
                    call, table = f"{call}.iloc[:-1]  # without its last row, a total\n    ", table.iloc[:-1]
                if table.empty:
                    raise Unreadable(f"{path} holds no rows", "Check --data.")
                refuse_mixed(path, table)
                name += "_2" * (name in loader)
                loader[name] = call
                descriptions.append(describe(name, table))
        except UnicodeError:
            remedy = "Save it as CSV UTF-8, or name its encoding: --encoding gbk, utf-16 or cp1252."
            raise Unreadable(f"{path} is not {encoding.replace('-sig', '').upper()} text", remedy)
        except (ValueError, LookupError, csv.Error, sniffing.Error, CalamineError) as error:
            raise Unreadable(f"{path} cannot be read: {error}", "Correct that, or save it as CSV UTF-8.")
    entries = "".join(f"    {name!r}: {call},\n" for name, call in loader.items())
    return {"loader": f"\n{TIDY}\n\ntables = {{\n{entries}}}\n", "profile": "\n\n".join(descriptions)}


try:
    result = profile(sys.argv[1], sys.argv[2:])
except Unreadable as error:
    result = {"problem": error.args[0], "remedy": error.args[1]}
Path(os.environ["TERCET_OUT"], "result").write_text(json.dumps(result))

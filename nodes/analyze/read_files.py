"""Files as grids of cells, with nothing converted or left out yet."""
import csv
import itertools
import json
import re
import unicodedata
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import python_calamine as calamine

from read_notes import Unreadable, say, some

# NFKC on a whole text would also turn m² into m2, and Chinese punctuation into Latin.
WIDE_OR_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u3000０-９Ａ-Ｚａ-ｚ．％－＋／]+")


@dataclass
class Sheet:
    title: str
    grid: pd.DataFrame
    separator: str = ""
    merged: list = field(default_factory=list)  # As (first row, first column, last row, last column).
    widths: dict = field(default_factory=dict)  # How many cells the first lines of a CSV file have.
    has_names: bool = False


def tidy_cell(cell):
    if isinstance(cell, calamine.CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if not isinstance(cell, str):
        return cell
    if not cell.isascii():
        cell = WIDE_OR_SPACE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), unicodedata.normalize("NFC", cell))
        cell = cell.strip("\u200b\ufeff")
    return cell.strip() or None


def factorized(cells):
    """The cells to look at, and the place of each row among them. Hashing a long column of ids would save nothing."""
    if len(cells) < 50_000 or len(set(cells[:20_000])) < 18_000:
        return pd.factorize(cells)
    is_filled = pd.notna(cells)
    return np.where(is_filled, is_filled.cumsum() - 1, -1), cells[is_filled]


def tidy_column(cells):
    tidy = np.frompyfunc(tidy_cell, 1, 1)
    if pd.api.types.infer_dtype(cells, skipna=False) != "string":
        return tidy(cells)
    codes, distinct = factorized(cells)
    return tidy(distinct)[codes]


def as_grid(frame):
    grid = pd.DataFrame({name: pd.Series(tidy_column(frame[name].to_numpy(object)), dtype=object) for name in frame}, copy=False)
    grid.index += 1
    return grid


def read_csv(path, encoding):
    try:
        import clevercsv
    except ImportError:
        raise Unreadable("CSV files need clevercsv, which pip could not build", "Install a C compiler, then: pip install clevercsv")
    csv.field_size_limit(2**30)
    with open(path, encoding=encoding, newline="") as file:
        lines = list(itertools.islice(file, 200))
    if any("\0" in line for line in lines):
        raise UnicodeError
    filled = [line for line in lines if line.strip()]
    if not filled:
        return []
    # Titles are at the top and notes at the bottom, so the middle shows the separator best.
    middle = filled[len(filled) // 4 : len(filled) - len(filled) // 4] if len(filled) > 12 else filled
    dialect = clevercsv.Detector().detect("".join(middle), delimiters=[",", ";", "\t", "|"])
    separator = (dialect and dialect.delimiter) or ","
    # One column of 1,5 and 2,5 has commas in every line but its header.
    if separator == "," and "," not in filled[0] and all(re.fullmatch(r"-?[\d.]+(,\d+)?\s*", line) for line in filled[1:]):
        separator = ";"
    widths = dict(enumerate(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)), 1))
    options = dict(header=None, dtype=object, na_filter=False, skip_blank_lines=False, skipinitialspace=True)
    frame = pd.read_csv(path, sep=separator, encoding=encoding, names=range(max(widths.values()) + 1), **options)
    return [Sheet("", as_grid(frame), separator, widths=widths)]


def merged_in_ods(path, title):
    """Calamine gives the merged cells of every other format."""
    tag = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
    count = lambda element, name: int(element.get(f"{tag}number-{name}", 1))
    tables = ElementTree.fromstring(zipfile.ZipFile(path).read("content.xml")).iter(f"{tag}table")
    top = 0
    for row in next(table for table in tables if table.get(f"{tag}name") == title).iter(f"{tag}table-row"):
        left = 0
        for cell in row:
            end = (top + count(cell, "rows-spanned") - 1, left + count(cell, "columns-spanned") - 1)
            if end != (top, left):
                yield (top, left), end
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")


def read_workbook(path, skipped):
    is_ods = path.lower().endswith(".ods")
    book = calamine.load_workbook(path)
    for about in book.sheets_metadata:
        if about.visible != calamine.SheetVisibleEnum.Visible:
            skipped.append(say(f"The hidden sheet {about.name} is left out", f"隐藏的工作表 {about.name} 未读取"))
        elif about.typ == calamine.SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
            ranges = merged_in_ods(path, about.name) if is_ods else sheet.merged_cell_ranges
            merged = [(top + 1, left, bottom + 1, right) for (top, left), (bottom, right) in ranges]
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            yield Sheet(about.name, as_grid(pd.DataFrame(rows, dtype=object)), merged=merged)


def json_tables(value, keys, rest):
    """The tables at any depth of a value. `rest` gets the keys of what is in none."""
    title = "/".join(keys)
    named = lambda frame: [Sheet(title, as_grid(frame.reset_index(drop=True)), ",", has_names=True)]
    items = [item for item in (value.values() if isinstance(value, dict) else value) if item is not None] if isinstance(value, (dict, list)) else []
    kinds = set(map(type, items))
    is_flat = lambda cells: not any(isinstance(cell, (dict, list)) for cell in cells)
    if isinstance(value, list):
        if kinds == {dict}:
            return named(pd.json_normalize(items))
        if kinds == {list} and is_flat(items[0]):
            return [Sheet(title, as_grid(pd.DataFrame(items, dtype=object)), ",")]
        if not keys and is_flat(items):
            return named(pd.DataFrame({"value": value}, dtype=object))
        value = {} if is_flat(items) else dict(enumerate(value))
    elif isinstance(value, dict):
        if isinstance(value.get("columns"), list) and is_flat(value["columns"]) and isinstance(value.get("data"), list):
            return named(pd.DataFrame(value["data"], columns=value["columns"], dtype=object))
        if kinds == {list} and all(item and is_flat(item) for item in items) and len(set(map(len, items))) == 1:
            return named(pd.DataFrame(value, dtype=object))
        if kinds == {dict} and len(items) > 1 and all(item.keys() & items[0].keys() for item in items):
            if list(items[0]) == list(map(str, range(len(items[0])))):  # As pandas writes a table.
                return named(pd.DataFrame(value, dtype=object))
            frame = pd.json_normalize([item or {} for item in value.values()])
            frame.insert(0, "_key" if "key" in frame else "key", list(value))
            return named(frame)
    if not isinstance(value, dict) or not value:
        rest.append(title)
        return []
    return [sheet for key, item in value.items() for sheet in json_tables(item, [*keys, str(key)], rest)]


def read_json(path, encoding, skipped):
    text = Path(path).read_text(encoding)
    # A float cannot hold every digit of a long id.
    decoder = json.JSONDecoder(parse_int=lambda digits: int(digits) if len(digits) < 16 else digits)
    values, at, space = [], 0, re.compile(r"\s*")
    while (at := space.match(text, at).end()) < len(text):  # JSON Lines is several values in a row.
        value, at = decoder.raw_decode(text, at)
        values.append(value)
    top = values[0] if len(values) == 1 and path.lower().endswith("json") else values
    rest = []
    sheets = json_tables(top, [], rest)
    if sheets and rest:
        skipped.append(say(f"These keys hold no table and are left out: {some(rest)}", f"以下键不含表格，未读取：{some(rest)}"))
    return sheets or json_tables([top], [], rest)


def sheets_of(path, encoding, skipped):
    suffix = Path(path).suffix.lower()
    try:
        if suffix in (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"):
            return list(read_workbook(path, skipped))
        if suffix in (".json", ".geojson", ".jsonl", ".ndjson"):
            return read_json(path, encoding, skipped)
        return read_csv(path, encoding)
    except UnicodeError:
        remedy = "Save it as CSV UTF-8, or name its encoding: --encoding gbk, utf-16 or cp1252."
        raise Unreadable(f"{path} is not {encoding.replace('-sig', '').upper()} text", remedy)
    except (ValueError, LookupError, csv.Error, calamine.CalamineError) as error:
        raise Unreadable(f"{path} cannot be read: {error}", "Correct that, or save it as CSV UTF-8.")

"""Which rows of a grid are its header, its data, and neither."""
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from read_columns import Converter, is_gap, is_number, is_year, mostly
from read_files import sheets_of
from read_notes import Account, Unreadable, say
from read_totals import SUMMARY, summary_rows

NOTE = re.compile(r"(?i)[*#†‡©`]|\(?\d\d?[)/] |(?:sources?|notes?|quelle)\b|注|备注|说明|.*(?::\s|:$|：)")


def holds_figures(cells):
    return any(is_number(cell) and not is_year(cell) for cell in cells)


def numeric_columns(grid):
    return [name for name in grid if mostly(is_number, grid[name].dropna().to_numpy(object))]


def first_full_row(grid):
    """Titles are less full than the table. "Exported by:, Ada" may not be, but is worded as a note."""
    head = grid.head(200)
    filled = head.notna().sum(axis=1)
    full = filled.index[filled > filled.max() / 2]
    # Remarks may be strewn over many cells. They have holes, which a row of names just above the figures has not.
    start = next((row for row in full if holds_figures(head.loc[row])), full[0])
    if len(above := full[full < start]) > 1 and head.loc[above[:-1]].iloc[:, 1:].isna().any(axis=1).all():
        names = head.loc[above[-1]]
        if names.is_unique and all(isinstance(cell, str) and not is_gap(cell) for cell in names):
            return above[-1]
    for row in full[:-1]:
        cells = [str(cell) for cell in head.loc[row].dropna()]
        is_pair = cells[0][-1] in ":：" and cells[-1][-1] not in ":："
        if not is_pair and not (len(cells) < filled.max() and NOTE.match(cells[0])):
            return row
    return full[0]


def header_rows(sheet, grid):
    """The first row that is about as full as the table, with those above and below that belong to it."""
    head = grid.head(200)
    filled = head.notna().sum(axis=1)
    top = first_full_row(grid)
    start = next((row for row in head.index[head.index > top] if holds_figures(head.loc[row])), top + 1)
    numeric = numeric_columns(head[head.index >= start])
    spans = lambda row: [span for span in sheet.merged if span[0] <= row <= span[2] and span[1] in head]
    is_wide = lambda row: any(left < right for _, left, _, right in spans(row))

    rows = [top]
    cells = head.loc[top, numeric].dropna()
    steps = set(np.diff(pd.to_numeric(cells.astype(str), errors="coerce")))
    # Columns may be named 1, 2, 3.
    if len(cells) and all(is_number(cell) or is_gap(cell) for cell in cells) and holds_figures(cells) and not (len(cells) > 2 and len(steps) == 1):
        above = filled.index[filled.index < top]
        if not len(above) or filled[above[-1]] < 2:
            return []
        rows = [above[-1]]

    for row in head.index[head.index > rows[-1]][:-1]:
        cells, unnamed = head.loc[row], head.loc[rows].isna().all()
        is_merged_down = any(bottom >= row for _, _, bottom, _ in spans(rows[-1]))
        is_words = cells[numeric].notna().any() and not holds_figures(cells[numeric]) and not all(map(is_gap, cells[numeric].dropna()))
        names_more = (cells.notna() & unnamed).iloc[1:].any()
        is_units = (pd.isna(cells.iloc[0]) or (unnamed.iloc[0] and cells[numeric].count() > 1)) and not any(map(is_number, cells))
        if not (is_merged_down or (is_words and (names_more or is_units)) or (is_wide(rows[-1]) and names_more and not holds_figures(cells) and not numeric)):
            break
        rows.append(row)

    while (row := rows[0] - 1) in head.index:
        cells = head.loc[row].dropna()
        is_title = list(cells.index) == [head.columns[0]] or any(NOTE.match(str(cell)) for cell in cells)
        names = head.loc[rows].astype(str).fillna("").agg(" ".join)[head.loc[rows].notna().any()]
        is_merged_down = any(bottom > row for _, _, bottom, _ in spans(row))
        if not is_merged_down and (is_title or not (is_wide(row) or names.duplicated().any() or (len(cells) > 1 and head.columns[0] not in cells))):
            break
        rows.insert(0, row)
    return rows


def names_of(sheet, grid, rows):
    header = grid.loc[rows].copy()
    for top, left, _, right in sheet.merged:
        if top in rows and left in header:
            header.loc[top, left:right] = header.at[top, left]
    # A CSV file has lost its merged cells: an upper name goes on until the next.
    for row in rows[:-1] if not any(top in rows for top, *_ in sheet.merged) else []:
        header.loc[row] = header.loc[row].ffill().where(header.loc[row + 1 :].notna().any(), header.loc[row])
    seen = Counter()
    for place, column in enumerate(header, 1):
        parts = (" ".join(str(cell).removesuffix(" 00:00:00").split()) for cell in header[column].dropna())
        name = " ".join(dict.fromkeys(parts)) or f"column {place}"
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} ({seen[name]})"


def fill_merged(sheet, body):
    """A label that is merged over rows belongs to each. An amount counts once."""
    changes = {}
    for top, left, bottom, _ in sheet.merged:
        if top < bottom and top in body.index and left in body:
            cell = body.at[top, left]
            if is_number(cell) and not is_year(cell) and left != body.columns[0]:
                changes[left] = say("a merged number counts once", "合并单元格中的数值只计一次")
            else:
                body.loc[top:bottom, left] = cell
                changes[left] = say("merged cells filled down", "合并单元格已向下填充")
    return changes


def is_outline(body, numeric):
    """Whether the first column names each group once, on its first row, as a pivot table or a saved merge does."""
    if body.shape[1] < 3 or not numeric or set(body.columns[:2]) & set(numeric):
        return False
    groups, members = body.iloc[:, 0], body.iloc[:, 1]
    return groups.head(1).notna().all() and groups.isna().mean() > 0.3 and members.notna().all() and groups.dropna().is_unique


def section_rows(grid, body, header, repeats, numeric):
    """The rows with one label that head a part of the table. Parts may differ in what they count, so it is kept."""
    alone = grid
    for name in grid.columns[1:]:
        alone = alone[alone[name].isna()]
    labels = [row for row, cell in alone.iloc[:, 0].items() if not is_number(cell)] if numeric else []
    above = lambda rows: set(grid.index[grid.index.get_indexer(rows) - 1])
    if titles := sorted(above(repeats).intersection(labels)):
        return [*above(header[:1]).intersection(row for row in labels if row < header[0]), *titles]
    inside = list(body.index.intersection(labels))
    is_sectioned = grid.shape[1] > 2 and 1 < len(inside) < len(body) / 2 and inside[0] == body.index[0]
    return inside if is_sectioned else []


def note_rows(body, numeric):
    """The rows at the end that have no figures, from the first that is set apart or worded as a note."""
    notes, tail, is_strewn = [], [], False
    counts = body.head(200).notna().sum(axis=1)
    usual = counts.median()
    is_keyed = body.head(200)[counts >= usual].iloc[:, 0].notna().all()
    for place in range(len(body) - 1, max(len(body) - 200, 0), -1):
        row, before = body.iloc[place], body.iloc[place - 1]
        cells = row.dropna()
        first = str(cells.iloc[0])
        has_figures = len(cells) > 1 and any(is_number(cell) or is_gap(cell) for cell in row[numeric].drop(body.columns[0], errors="ignore"))
        is_labelled = first[-1] in ":：" and not SUMMARY.search(first) and len(cells) <= 2 and numeric
        is_sparse = len(cells) < usual or any(isinstance(cell, str) for cell in row[numeric])
        if not is_labelled and (has_figures or not is_sparse or (len(cells) == 1 and is_number(cells.iloc[0]))):
            break
        tail.insert(0, row.name)
        is_apart = row.name - before.name > 1 or any(SUMMARY.search(str(cell)) for cell in before.dropna().head(1))
        is_prose = len(cells) == 1 and usual > 1 and (len(first) > 40 or (cells.index[0] in numeric and not is_gap(first)))
        # Words that stand under no label are no record, and nor is a scrap just above them.
        is_strewn = bool(numeric) and len(cells) <= usual / 2 and (is_strewn and tail[1] == row.name + 1 or (pd.isna(row.iloc[0]) and is_keyed))
        if is_prose or is_strewn or ((len(cells) <= max(2, usual / 2)) and (NOTE.match(first) or (is_apart and len(cells) < usual))):
            notes = list(tail)
    return notes


def repeated_rows(grid, body, header):
    repeats = []
    for row in header:
        same = body
        for name, cell in grid.loc[row].dropna().items():
            same = same[same[name] == cell]
        repeats += list(same.index) if grid.loc[row].count() > 1 else []
    return repeats


def refuse_misfits(sheet, body, header, numeric, source):
    beyond = body.loc[:, max(sheet.widths[row] for row in header) :].dropna(how="all") if header and sheet.widths else []
    if len(beyond):
        raise Unreadable(f"{source} has more cells in row {beyond.index[0]} than its header", "Quote the cells that hold the separator.")
    for row in body.index[1:-1][np.diff(body.index)[:-1] > 1][:200] if numeric else []:
        cells = body.loc[row]
        if cells.count() > 1 and all(isinstance(cell, str) and not is_number(cell) and not is_gap(cell) for cell in cells[numeric]):
            raise Unreadable(f"{source} has another table from row {row}", "Give each table a sheet or a file of its own.")


def table_of(sheet, account):
    is_filled = sheet.grid.notna()
    grid = sheet.grid.loc[is_filled.any(axis=1), is_filled.any() | sheet.has_names]
    if grid.empty:
        return grid
    names, merged, sections, body = list(map(str, grid.columns)), {}, [], grid
    if not sheet.has_names:
        account.header = rows = header_rows(sheet, grid)
        names = list(names_of(sheet, grid, rows))
        first = rows[0] if rows else first_full_row(grid)
        if not rows:
            account.doubts.append(say(f"{account.source} has no header, so row {first} is read as data", f"{account.source} 没有表头，第 {first} 行按数据读取"))
        body = account.leave_out(grid, grid.index[grid.index < first], say("above the table", "表格上方")).drop(index=rows)
        numeric = numeric_columns(body)
        body = account.leave_out(body, note_rows(body, numeric), say("notes", "附注"))
        repeats = repeated_rows(grid, body, rows)
        body = account.leave_out(body, repeats, say("the header again", "重复的表头"))
        refuse_misfits(sheet, body, rows, numeric, account.source)
        merged = fill_merged(sheet, body)
        if sections := section_rows(grid, body, rows, repeats, numeric):
            body = account.leave_out(body, body.index.intersection(sections), say("section titles", "分组标题"))

    numeric = numeric_columns(body)
    body = account.leave_out(body, summary_rows(body, numeric, sheet.separator, account), say("totals", "合计"))
    if sections:
        names.append("_section" if "section" in names else "section")
        body = body.assign(section=grid.loc[sections].iloc[:, 0].reindex(body.index, method="ffill"))
        merged["section"] = say("the title above each row", "各行上方的分组标题")
    elif not sheet.has_names and not merged and is_outline(body, numeric):
        body[body.columns[0]] = body.iloc[:, 0].ffill()
        merged[body.columns[0]] = say("empty cells filled down", "空白单元格已向下填充")
    account.rows = len(body)
    beginning = grid.loc[[*account.header, *body.index[:3]]].iloc[:, :200]
    account.beginning = beginning.map(lambda cell: str(cell)[:40], na_action="ignore").to_csv(index_label="row").strip()
    converter = Converter(body, sheet.separator, account)
    table = pd.DataFrame({name: converter.convert(name, body[column]) for name, column in zip(names, body)}, copy=False)
    for name, column in zip(names, body):
        account.columns[name][1].extend([merged[column]] if column in merged else [])
    return table.reset_index(drop=True)


def read_tables(paths, encoding):
    """The tables, the account of each, where each came from, and what was passed over whole."""
    tables, accounts, places, passed_over = {}, {}, {}, []
    for path in paths:
        skipped, found, file = [], [], Path(path)
        sheets = sheets_of(path, encoding, skipped)
        for sheet in sheets:
            account = Account(f"{file.name} ({sheet.title})" if sheet.title and len(sheets) > 1 else file.name)
            table = table_of(sheet, account)
            is_cover = len(table) < 8 and table.shape[1] == 1 and table.dtypes.iloc[0].kind == "O"
            if not table.empty and not (is_cover and any(other.grid.count().gt(1).sum() > 1 for other in sheets)):
                found.append((sheet.title, table, account))
            elif sheet.grid.notna().any(axis=None):
                skipped.append(say(f"The sheet {sheet.title} holds no table and is left out", f"工作表 {sheet.title} 不含表格，未读取"))
        if not found:
            raise Unreadable(f"{path} holds no rows", "Check --data.")
        for title, table, account in found:
            name = f"{file.stem}/{title}" if len(found) > 1 else file.stem
            while name in tables:
                name += "_2"
            tables[name], accounts[name], places[name] = table, account, (path, title)
        passed_over += [f"{file.name}: {text}" for text in skipped]
    return tables, accounts, places, passed_over

"""Finds totals, subtotals and means among the rows of a table."""
import re

import numpy as np
import pandas as pd

from read_columns import Column, is_year
from read_notes import Unreadable, say, some

TOTAL_WORD = r"\b(?:(?:grand |sub-? ?)?total(?:s|es?|t)?|sum|(?:zwischen|gesamt)?summe|(?:ins)?gesamt|totaal|overall|итого)\b|[合总小共總] *[计計]|汇总"
MEAN_WORD = r"\b(?:average|mean)\b|平均值?"
WHOLE = re.compile(r"(?i)all( \w+)?|world|national|全[国省市部体校]")
SUMMARY = re.compile(f"(?i){TOTAL_WORD}|{MEAN_WORD}")


def summary_rows(body, numeric, separator, account):
    """The rows that add others up. A label proposes one, and arithmetic decides, since Total is also a company."""
    columns = {name: Column(body[name]) for name in body if not {list, dict} & set(map(type, body[name].head(200)))}
    measures = [name for name in numeric if not all(is_year(cell) for cell in columns[name].cells[:-1][:50]) or len(columns[name].cells) == 1]
    if not measures or len(body) < 2:
        return []
    labels = pd.Series(None, body.index, object)
    for column in reversed(columns.values()):
        marks = [isinstance(cell, str) and len(cell) < 60 and not cell.isdigit() and SUMMARY.search(cell) is not None for cell in column.cells]
        if any(marks):
            labels = column.spread(np.where(marks, column.cells, None), object).fillna(labels)
    names = [name for name in body if name not in measures]
    blanks = body[names].isna().sum(axis=1).to_numpy()
    is_named, is_nameless = labels.notna().to_numpy(), (blanks == len(names)) & bool(names)
    values = np.column_stack([columns[name].figures(separator) for name in measures])
    is_data = ~(is_named | is_nameless)
    sums = np.vstack([np.zeros(len(measures)), np.nan_to_num(values * is_data[:, None]).cumsum(axis=0)])
    counts = np.append(0, is_data.cumsum())
    places = np.flatnonzero(~is_data)

    def share_adding_up(place, edges, fewest, is_mean=False):
        """The largest share of a row's figures that are the sum of the data between it and one of the edges."""
        own, edges = values[place], np.array(edges)
        after = edges > place
        start = place + after
        count = np.abs(counts[edges] - counts[start])[:, None]
        expected = (sums[edges] - sums[start]) * np.where(after, 1, -1)[:, None] / (np.maximum(count, 1) if is_mean else 1)
        # Rounded parts may miss their total by a little.
        is_close = np.abs(expected - own) <= np.abs(own) * (5e-3 if is_mean else 1e-3 if is_named[place] else 1e-9)
        given = np.nan_to_num(own) != 0
        return ((is_close & given & (count >= fewest)).sum(axis=1) / max(given.sum(), 1)).max()

    verdicts, usual_blanks = {}, np.median(blanks)
    for order, place in enumerate(places):
        label, edges = labels.iloc[place], [0, len(body), *places[max(order - 30, 0) : order + 30]]
        if is_named[place]:
            is_bare = SUMMARY.fullmatch(label.strip(":： ")) or blanks[place] > usual_blanks
            share = share_adding_up(place, edges, 1 if is_bare or len(places) > 1 else 2, bool(re.search(MEAN_WORD, label, re.I)))
            verdicts.setdefault(label, {})[place] = share > 0 if is_bare else share >= 0.5
        elif share_adding_up(place, [edge for edge in edges if edge <= place], 2) >= 0.5:
            verdicts[place] = {place: True}

    found, unmatched, kept = [], [], []
    for label, rows in verdicts.items():
        place = min(rows)
        if sum(rows.values()) * 2 >= len(rows):
            found += rows
            unmatched += [place for place, adds_up in rows.items() if not adds_up]
        elif not re.search(TOTAL_WORD, label, re.I):
            continue
        elif (
            all(blanks[place] > usual_blanks or np.isnan(values[place]).all() for place in rows)
            or re.search(r"(?i)(grand |sub-? ?)total|[计計]\W*$", label)
            or (len(rows) == 1 and re.fullmatch(TOTAL_WORD, label.strip(":： "), re.I) and (values[place] >= 0.9 * sums[-1])[sums[-1] > 0].any())
        ):
            found += rows
            unmatched += rows
        elif list(rows) == [len(body) - 1] and len(names) < 2 and re.fullmatch(TOTAL_WORD, label.strip(":： "), re.I):
            if not any("%" in str(cell) for cell in body.iloc[place]):
                cause = f'In {account.source}, row {body.index[place]} is named "{label}" but is not the sum of the others'
                raise Unreadable(cause, "Remove it if it is a total, or give it a fuller name if it is data.")
            found += rows
        elif len(names) < 3 or SUMMARY.fullmatch(label):
            kept += rows

    # A first or last row under any other name, such as that of the whole country.
    for place, edge in ((0, len(body)), (len(body) - 1, 0)):
        first = body.iloc[place, 0]
        is_whole = pd.isna(first) is True or WHOLE.fullmatch(str(first))
        if is_data[place] and (share := share_adding_up(place, [edge], 2 if is_whole else 3)) >= 0.5:
            # Among a few small numbers, one is often the sum of the others by chance.
            is_no_chance = np.nanmax(values[place]) > 100 and (counts[-1] > 8 or (len(set(values[place])) > 1 and share == 1))
            (found if is_whole or is_no_chance else kept).append(place)
    if len(found) == 1 and 1 < found[0] < len(body) - 1:
        rows = some(body.index[found[0] + 1 :])
        account.doubts.append(say(f"In {account.source}, row {rows} lies below the total, and is read as data", f"{account.source} 第 {rows} 行在合计之后，已按数据读取"))
    if unmatched:
        rows = some(body.index[sorted(unmatched)])
        account.doubts.append(say(f"In {account.source}, the total in row {rows} is not the sum of the rows that were read", f"{account.source} 第 {rows} 行的合计与所读各行之和不符"))
    if kept:
        rows = f"{some(body.index[sorted(kept)])} ({some(body.iloc[min(kept)].dropna(), 3)})"
        account.doubts.append(say(f"In {account.source}, row {rows} may be a total, and is read as data", f"{account.source} 第 {rows} 行可能是合计，已按数据读取"))
    return body.index[sorted(found)]

"""Usage: read_profile.py ENCODING FILE... Reads the tables, and describes them for a model."""
import json
import os
import sys
from pathlib import Path

import pandas as pd

from read_layout import read_tables
from read_notes import Unreadable, some


def describe(name, table, account):
    header = f"header in row {some(account.header)}" if account.header else "no header row"
    lines = [f"tables[{name!r}]: {len(table)} rows of {account.source}, {header}"]
    for title in table.columns[:200]:
        column = table[title].dropna()
        if column.dtype.kind in "iufMm":
            facts = f"{column.min()} to {column.max()}"
        else:
            column = column.astype(str)
            common = [value[:40] for value in column.value_counts().index[: 10 if column.nunique() <= 10 else 5]]
            facts = f"{column.nunique()} distinct, such as {common}"
            spellings = pd.Series(column.unique()[:10_000], dtype=str)
            alike = spellings[spellings.str.casefold().str.rstrip(".").duplicated(keep=False)].tolist()[:4]
            facts += f"; {alike} may be one value: merge them, and say so" if alike else ""
        kind, changes = account.columns[title]
        lines.append(f"- {title!r} ({'; '.join([kind, str(table[title].dtype), f'{len(table) - len(column)} missing', *changes])}): {facts}")
    for reason, (rows, words) in account.left_out.items():
        lines += [f"Left out ({reason}): row {some(rows, 40)}", *(f"  {text}" for text in words)]
    lines += [f"Beware: {doubt}" for doubt in account.doubts]
    return "\n".join([*lines, f"cells({name!r}) begins:", account.beginning])


def profile(encoding, paths):
    try:
        tables, accounts, places, passed_over = read_tables(paths, encoding)
    except Unreadable as error:
        return {"problem": error.args[0], "remedy": error.args[1]}
    return {
        "places": places,
        "profile": "\n\n".join([*(describe(name, tables[name], accounts[name]) for name in tables), *passed_over]),
        "doubts": [doubt for account in accounts.values() for doubt in account.doubts],
    }


if __name__ == "__main__":
    Path(os.environ["TERCET_OUT"], "result").write_text(json.dumps(profile(sys.argv[1], sys.argv[2:])))

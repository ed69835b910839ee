"""The type of each column. A cell is converted only if its column can be read in one way."""
import datetime
import re

import numpy as np
import pandas as pd

from read_files import factorized
from read_notes import Unreadable, say, some

CURRENCY = r"(?:US|[ACR]|HK|NZ)?\$|[€£¥￥₹₩₽]|USD|EUR|GBP|CNY|RMB|JPY|CHF|CAD|AUD|元"
NUMBER = re.compile(
    rf"(?P<sign>[-+−–(]?) ?(?P<before>{CURRENCY})? ?(?P<inner>[-−(]?)(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?)\.?(?P<power>[eE][-+]\d+|(?<=\.\d)[eE]\d+)?"
    rf" ?(?P<scale>[万亿]?)(?P<after>%|{CURRENCY})?(?P<end>[-)]?)"
)
PLAIN = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?")
CODE = re.compile(r"0\d[\d.]*|-?\d{16,}|\+\d{8,}|\d+\.\d\d?(?:\.\d+)+")
# By decimal sign. Groups of two are Indian.
DIGITS = {
    point: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}'’ ]\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}})(?:[{point}]\d+)?")
    for point, group in (".,", ",.")
}
# Among numbers or dates these stand for no value. Among words they are words: NA is also Namibia.
GAP = re.compile(r"(?i)\(?(?:[-–—.…:/*?x†‡]+|n[./]?a\.?)\)?|nan|null|none|nil|\([a-z]\)|\\?N|[$€£¥] ?-|无|暂无")
ERROR = re.compile(r"#[A-Z_/0]+[!?]|#N/A")
TIME = r"(?P<time>(?:[ T]|, )\d\d?:\d\d.*)?"
YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.年](\d\d?)[-/.月](\d\d?)日?{TIME}")
YEAR_LAST = re.compile(rf"(\d\d?)([-/]|\.(?=\d\d?\.\d{{4}})|(?<=\d\d)\.(?=\d\d\.))(\d\d?)\2(\d{{4}}|\d\d){TIME}")
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
MONTH_NAMED = re.compile(rf"(?i)(?:\d\d?[- ]{MONTH}[- ]\d\d(?:\d\d)?|{MONTH} \d\d?,? \d{{4}}){TIME}")


def is_number(cell):
    return bool(NUMBER.fullmatch(cell)) and not is_date(cell) if isinstance(cell, str) else type(cell) in (int, float) and abs(cell) < np.inf


def is_date(cell):
    if not isinstance(cell, str):
        return isinstance(cell, datetime.date)
    return any(form.fullmatch(cell) for form in (YEAR_FIRST, YEAR_LAST, MONTH_NAMED))


def is_year(cell):
    return bool(re.fullmatch(r"(19|20)\d\d", str(cell)))


def is_gap(cell):
    return isinstance(cell, str) and bool(GAP.fullmatch(cell) or ERROR.fullmatch(cell))


def mostly(test, cells, share=0.75):
    """Whether a column is of one kind, by a sample of the cells that have a value."""
    sample = [cell for cell in cells[:: len(cells) // 200 + 1] if not is_gap(cell)]
    return bool(sample) and sum(map(test, sample)) >= share * len(sample)


def points_of(digits):
    return {point for point, form in DIGITS.items() if form.fullmatch(digits)}


def proven_points(cells):
    """The decimal signs that some cell shows beyond doubt, as 1,5 does and 1,234 does not."""
    matches = (NUMBER.fullmatch(cell) for cell in cells if isinstance(cell, str) and not cell.isdigit())
    return {points.pop() for match in matches if match and len(points := points_of(match["digits"])) == 1}


def decimal_point(cells, usual, separator):
    """A column's decimal sign, or the cell that leaves it open. `usual` is what the rest of the table shows."""
    proven = proven_points(cells[:200]) or proven_points(cells)
    if len(proven) == 1:
        return proven.pop()
    texts = [cell for cell in cells if isinstance(cell, str) and (cell.isdigit() or NUMBER.fullmatch(cell))]
    unclear = [cell for cell in texts if not cell.isdigit() and re.search(r"\d[.,]\d", cell)]
    if not unclear or proven or re.search("[$£¥￥元万]", unclear[0]):
        return "."
    if len(usual) == 1:
        return min(usual)
    # What writes 1.200 with its zeros would write 950 as 950.000, were those decimals.
    is_grouped = len(unclear) < len(texts) and any(re.search(r"0\D*$", cell) for cell in unclear)
    if "," in unclear[0]:
        return "." if (is_grouped and separator != ";") or (len(unclear) > 2 and separator == ",") else unclear[0]
    if is_grouped:
        return "," if separator == ";" else unclear[0]
    return "." if separator not in ("", ";") else unclear[0]


def number_of(cell, point):
    """The value and the unit of a cell. The value is NaN if it is no number."""
    if not isinstance(cell, str):
        return (cell if is_number(cell) else np.nan), ""
    if cell.isdecimal() or point == "." and PLAIN.fullmatch(cell):
        return float(cell), ""
    match = NUMBER.fullmatch(cell)
    if not match or not DIGITS[point].fullmatch(match["digits"]) or ("(" in cell) != (")" in cell):
        return np.nan, ""
    digits = re.sub(rf"[^\d{point}]", "", match["digits"]).replace(",", ".")
    power = int((match["power"] or "e0")[1:]) + {"万": 4, "亿": 8, "": 0}[match["scale"]] - 2 * (match["after"] == "%")
    sign = "-" if (match["sign"] + match["inner"] + match["end"]).strip("+") else ""
    unit = match["before"] or match["after"] or ""
    return float(f"{sign}{digits}e{power}"), "¥" if unit in ("￥", "元") else unit


class Column:
    """Each distinct cell is looked at once."""

    def __init__(self, cells):
        self.index = cells.index
        self.codes, self.cells = factorized(cells.to_numpy(object))

    def spread(self, values, dtype):
        return pd.Series(pd.array(values, dtype=dtype).take(self.codes, allow_fill=True), index=self.index)

    def rows_with(self, marks):
        return self.index[np.append(marks, False).astype(bool)[self.codes]]

    def figures(self, separator):
        """The numbers as far as they can be read, for telling totals from data."""
        found = decimal_point(self.cells[:200], set(), separator)
        point = found if found in DIGITS else "," if "." in found else "."
        return self.spread(np.frompyfunc(number_of, 2, 2)(self.cells, point)[0].astype(float), float)

    def texts(self):
        return self.spread([str(cell) for cell in self.cells], object).infer_objects()


class Converter:
    """Converts the columns of one table, and accounts for each."""

    def __init__(self, table, separator, account):
        self.separator, self.account = separator, account
        heads = (table[name].head(200).dropna().to_numpy(object) for name in table)
        self.usual = set().union(*(proven_points(cells) for cells in heads if mostly(is_number, cells)))

    def convert(self, name, cells):
        self.name, self.changes = name, []
        kind, values = self.typed(cells)
        self.account.columns[name] = (kind, self.changes)
        return values

    def typed(self, cells):
        if {list, dict} & set(map(type, cells.to_numpy(object))):
            return say("lists or objects", "列表或对象"), cells
        column = Column(cells)
        distinct = column.cells
        if len(distinct) and all(str(cell).lower() in ("true", "false") for cell in distinct):
            values = column.spread([str(cell).lower() == "true" for cell in distinct], "boolean")
            return say("true or false", "是或否"), values if values.hasnans else values.astype(bool)
        if len(distinct) and all(isinstance(cell, datetime.timedelta) for cell in distinct):
            return say("duration", "时长"), pd.to_timedelta(cells)
        if not len(distinct) and not self.separator:
            self.doubt("is empty. If it holds formulas, save the file from a spreadsheet program", "为空。如果其中是公式，请用电子表格软件重新保存")
        # By rows too, since a column of few values has few distinct ones.
        sample = cells.dropna().to_numpy(object)
        if mostly(is_date, sample):
            return self.dates(column)
        if not mostly(is_number, sample):
            if mostly(is_number, sample, 0.5):
                self.doubt("holds both numbers and words, so it is kept as text", "既有数值也有文字，保留为文本")
            return say("text", "文本"), column.texts()
        code = next((cell for cell in distinct if isinstance(cell, str) and CODE.fullmatch(cell)), None)
        if all(isinstance(cell, str) and cell.count(".") == 3 and "," not in cell for cell in distinct):  # IP addresses.
            code = distinct[0]
        if code:
            self.changes.append(say(f"kept as text, to keep every digit of {code}", f"保留为文本，以免 {code} 丢失数位"))
            return say("code", "编码"), column.texts()
        return self.numbers(column)

    def refuse(self, cause, remedy):
        raise Unreadable(f"In {self.account.source}, {cause}", remedy)

    def doubt(self, english, chinese):
        self.account.doubts.append(say(f"In {self.account.source}, column {self.name} {english}", f"{self.account.source} 的“{self.name}”列{chinese}"))

    def note_gaps(self, column, missing):
        gaps = pd.unique(column.cells[missing])
        if len(gaps):
            count = len(column.rows_with(missing))
            self.changes.append(say(f"{some(gaps)} read as no value ({count})", f"{some(gaps)} 视为缺失（{count} 个）"))
        errors = [cell for cell in gaps if ERROR.fullmatch(cell)]
        if errors:
            rows = some(column.rows_with(pd.Series(column.cells).isin(errors)))
            self.doubt(f"has the error {some(errors)} in row {rows}, so figures leave that out", f"第 {rows} 行是错误值 {some(errors)}，未计入结果")

    def numbers(self, column):
        cells = column.cells
        point = decimal_point(cells, self.usual, self.separator)
        if point not in DIGITS:
            cause = f'"{point}" in column {self.name} could have a decimal sign or a thousands separator'
            self.refuse(cause, "Save the numbers without thousands separators, and with decimal points.")
        values, units = np.frompyfunc(number_of, 2, 2)(cells, point)
        values = values.astype(float)
        missing = np.isnan(values)
        signs = sorted(set(units) - {""})
        is_whole = (values[~missing] % 1 == 0).all() and (np.abs(values[~missing]) < 2**53).all()
        words = [cell for cell in cells[missing] if not is_gap(cell)]
        dressed = next((cell for cell in cells[~missing] if isinstance(cell, str) and not (PLAIN.fullmatch(cell) and (point == "." or "." not in cell))), None)
        if words and is_whole and not signs and not (dressed and re.search("[.,]", dressed)):
            # Sizes, house numbers and invoice numbers look like this.
            self.doubt(f"holds whole numbers and also {some(words, 3)}, so it is kept as text", f"既有整数也有 {some(words, 3)}，保留为文本")
            return say("text", "文本"), column.texts()
        if words:
            row = column.rows_with(cells == words[0])[0]
            self.refuse(f'column {self.name} holds numbers, and also "{str(words[0])[:40]}" in row {row}', "Make that cell a number or empty, or remove its row.")
        bare = np.abs(values[(units == "") & ~missing])
        if len(signs) > 1 or (signs == ["%"] and len(bare) and np.median(bare) > 1):
            self.refuse(f"column {self.name} mixes {' and '.join(signs if len(signs) > 1 else ['%', 'plain numbers'])}", "Give the whole column one unit.")

        negative = next((cell for cell in cells[values < 0] if isinstance(cell, str) and cell[-1] in ")-"), None)
        for example in dict.fromkeys(filter(None, (dressed, negative))):
            self.changes.append(f"{example} → {number_of(example, point)[0]:.15g}")
        self.note_gaps(column, missing)
        numbers = column.spread(values, float)
        kind = say("fraction", "比例") if signs == ["%"] else " ".join([say("number", "数值"), *signs])
        return kind, numbers.astype("Int64" if numbers.hasnans else "int64") if is_whole else numbers

    def dates(self, column):
        cells = column.cells
        matches = {cell: match for cell in cells if isinstance(cell, str) and (match := YEAR_LAST.fullmatch(cell))}
        day_first = next((cell for cell, match in matches.items() if int(match[1]) > 12), None)
        month_first = next((cell for cell, match in matches.items() if int(match[3]) > 12), None)
        if day_first and month_first:
            self.refuse(f"column {self.name} has both {day_first} and {month_first}", "Write its dates in one way, such as 2026-03-25.")
        unclear = next((cell for cell, match in matches.items() if match[2] != "." and int(match[1]) != int(match[3])), None)
        if unclear and not (day_first or month_first):
            self.doubt(f"has dates such as {unclear}, whose day and month can be read two ways, so it is kept as text", f"的日期（如 {unclear}）日和月有两种读法，保留为文本")
            return say("text", "文本"), column.texts()

        def year_first(cell):
            if match := matches.get(cell):
                day, month = match.group(3, 1) if month_first else match.group(1, 3)
                year = match[4] if len(match[4]) == 4 else datetime.datetime.strptime(match[4], "%y").year
            elif match := YEAR_FIRST.fullmatch(str(cell)):
                year, month, day = match.group(1, 2, 3)
            else:
                return str(cell)
            return f"{year}-{month:0>2}-{day:0>2}{match['time'] or ''}"

        if matches:
            self.changes.append(say("month first", "月在前") if month_first else say("day first", "日在前"))
        texts = [year_first(cell) for cell in cells]
        try:
            dates = pd.to_datetime([text if is_date(text) else None for text in texts], format="mixed", errors="coerce")
            words = [cell for cell in cells[dates.isna()] if not is_gap(cell)]
        except ValueError:  # Several time zones.
            return say("text", "文本"), column.spread(texts, object)
        if words:
            self.doubt(f"holds dates and also {some(words, 3)}, so it is kept as text, year first", f"既有日期也有 {some(words, 3)}，保留为文本（年在前）")
            return say("text", "文本"), column.spread(texts, object)
        self.note_gaps(column, dates.isna())
        return say("date", "日期"), column.spread(dates, dates.dtype)

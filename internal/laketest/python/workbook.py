"""Prints a workbook's cells as openpyxl reads them: a JSON array of rows, each cell as "type format value"."""

import datetime
import json
import sys
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape


def spell(cell: Any) -> str:
    value = cell.value
    if value is None:
        return "empty"
    if cell.data_type == "s":
        value = unescape(value)  # openpyxl leaves _xHHHH_ to its caller.
    elif isinstance(value, datetime.datetime | datetime.time):
        value = value.isoformat()
    return f"{cell.data_type} {cell.number_format} {value}"


if __name__ == "__main__":
    (sheet,) = openpyxl.load_workbook(sys.argv[1]).worksheets
    print(json.dumps([[spell(cell) for cell in row] for row in sheet.iter_rows()]))

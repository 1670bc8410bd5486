"""Sales files as spreadsheets, tills and databases export them."""

import datetime
import json
import logging
import zipfile

import openpyxl
import pytest

from envs.inventory import Inventory
from envs.inventory.files import table, workbook
from envs.inventory.files.history import read_sales
from envs.inventory.files.series import Layout, Series
from jaxmarl_coop import UserError
from jaxmarl_coop.cli import run_command
from tests.helpers import DATA

STORE_A = {"where": {"store": "a"}}


def sales(path, column="units", where=(), **keys):
    where = tuple((name, (value,)) for name, value in dict(where).items())
    return read_sales(path, [Series(column, where)], Layout(**keys))


def read(folder, content, column="units", **keys):
    (path := folder / "s.csv").write_bytes(content if type(content) is bytes else content.encode())
    return sales(path, column, **keys).values[0].tolist()


def dated(cells, header="date", values=None):
    rows = zip(cells, values or range(1, len(cells) + 1), strict=True)
    return [f"{header};units", *(f"{cell};{value}" for cell, value in rows)]


def days(start, count, step=1):
    return [datetime.date.fromisoformat(start) + datetime.timedelta(step * i) for i in range(count)]


def network(folder, *demands):
    nodes = {f"n{i}": {"demand": demand} for i, demand in enumerate(demands)}
    edges = [{"from": "outside", "to": name, "lead_time": 1} for name in nodes]
    defaults = {"capacity": 999, "holding_cost": 1, "backlog_cost": 1}
    data = {"horizon": 2, "defaults": defaults, "nodes": nodes, "edges": edges}
    (folder / "my.yaml").write_text(json.dumps(data))
    return folder / "my.yaml"


def histories(file):
    return [demand.values.tolist() for demand in Inventory(network=file).supply.demands]


def save_book(path, **sheets):
    book = openpyxl.Workbook()  # Its first sheet stays empty.
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "keys", "wanted"),
    [
        ("note-says-total", {}, [5, 0, 6, 9]),
        ("pivot-subtotals", {}, r"gap: no row for 3 weeks \(2024-01-15 to 2024-01-29\)"),
        ("pivot-subtotals", {"gaps": "closed"}, [5, 7, 6, 4]),
        ("pivot-subtotals", {"gaps": "zero"}, [5, 7, 0, 0, 0, 6, 4]),
        ("unlabelled-total", {}, [5, 7, 6]),
        ("long", STORE_A, [5, 7]),
        ("long", {"period": "day"}, [55, 77]),
        ("long-iso-weeks", {"where": {"Store": "B"}}, [50, 70]),
        ("long-week-numbers", STORE_A, [5, 7, 6]),
        ("long-week-numbers", {"period": "week"}, [55, 77, 66]),
        ("long", {}, "row 3, column 'date': the date repeats.*where: {store: a}"),
        ("long-iso-weeks", {}, "where: {store: a}"),
        ("long-week-numbers", {}, "where: {store: a}"),
        ("long", {"column": "b"}, "rows with that store. Choose them with where: {store: b}"),
        ("long", {"where": {"store": "c"}}, "unknown store in .* Choices: a, b"),
        ("newest-first-ampm", {}, [1, 2, 3, 4]),
        ("newest-first-iso-weeks", {}, [1, 2, 3, 4]),
        ("newest-first-utc", {}, [1, 2, 3, 4]),
        ("missing-days", {}, r"2 days \(2024-03-02 to 2024-03-03\).*3 gaps.*'gaps: zero'"),
        ("missing-days", {"gaps": "closed"}, [5, 7, 6, 4]),
        ("missing-days", {"gaps": "zero"}, [5, 0, 0, 7, *[0] * 14, 6, *[0] * 74, 4]),
        ("store-named-total", {}, [5, 7, 6]),
        ("launch-date", {}, [5, 7, 6]),
    ],
)
def test_files_that_release_0_1_0_misread(name, keys, wanted):
    path = DATA / "sales" / f"{name}.csv"
    if isinstance(wanted, list):
        assert sales(path, **keys).values[0].tolist() == wanted
    else:
        with pytest.raises(UserError, match=wanted):
            sales(path, **keys)


@pytest.mark.parametrize(
    "content",
    [
        "shop_a\n12\n0\n1200",
        "\ufeffWoche;Shop A\r\n1;12,0\r\n2;0,0\r\n3;1.200,0\r\n;\r\n",
        "shop_a\n12,0\n\n0,0\n1200,0\n",
        'shop_a,b\n12.0,x\n0.0,y\n"1,200",z\n',
        "Sales, 2024\nshop_a\n\ndate,SHOP_A\n2024-01-01,12\n2024-01-08,0\n2024-01-15,1.2E+03\n",
        "sep=|\nweek|shop_a\n1| 12 \n2|0\n3|1\xa0200\nTotal|1212\nSource: the till\n",
        "date\tshop_a\n01/02/2024\t1200\n25/01/2024\t0\n18/01/2024\t12\n".encode("utf-16"),
        "d\xe9but;shop_a\n1;12\nd\xe9but;shop_a\n2;0\n3;1200\n".encode("cp1252"),
        " day | shop_a \n---+---\n 2024-01-02 | 0\n 2024-01-03 | 1200\n 2024-01-01 | 12\n(3 rows)",
        "date,shop_a\nGrand total,1212\n2024-01-01,12\n2024-01-02,0\n2024-01-03,1200\nAverage,404",
        "date,shop_a\n2024-01-01,12\n2024-01-02,0\n2024-01-03,1200\nRazem,1212\nBy us, for, now",
        "x,date,shop_a\na,2024-01-01,12\na,2024-01-02,0\na,2024-01-03,1200\nTotal,2024-01-04,1212",
        "shop_a,note\n12,\n0,total outage\n1200,average\n1212,total\n",
        "name,shop_a\na,12\nb,0\nc,1200\nTotal 2024,1212\nMean,404\n",
        "year,week,shop_a\n2021,1,1200\n2020,53,0\n2020,52,12\n",
        "year,month,shop_a\n2024,1,0\n2023,12,12\n2024,2,1200\n",
        "Year,Month,Day,shop_a\n2024,2,29,0\n2024,2,28,12\n2024,3,1,1200\n",
        "year,month,shop_a\n2024,February,1200\n2024,January,0\n2023,December,12\n",
        "start,end,shop_a\n15.1.24,21.1.24,1200\n8.1.24,14.1.24,0\n1.1.24,7.1.24,12",
        "saved,date,shop_a\n3.5.24,2024-01-01,12\n2.5.24,2024-01-02,0\n1.5.24,2024-01-03,1200",
        "week,day,shop_a\n2,Mon,1200\n1,Sun,0\n1,Sat,12\n",
        "year,shop_a\n2023,12\n2024,0\n2024,1200\n",
        "period,shop_a\n2024-P02,1200\n2024-P01,0\n2023-P13,12\n",
        "price,shop_a\n12.05,12\n11.04,0\n10.03,1200\n",
    ],
)
def test_a_spreadsheets_file_reads_like_a_clean_one(content, tmp_path):
    assert read(tmp_path, content, "shop_a") == [12, 0, 1200]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%y"),
        *("%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%a %d/%m/%Y", "%d%b%Y"),
        *("%Y-%m-%dT00:00:00.000Z", "%Y-%m-%d 00:00:00+01", "%Y-%m-%d 22:%d:00 UTC"),
        *("%m/%d/%Y 12:00:00 AM", "%a %b %d 00:00:00 CET %Y", "%G-W%V", "%GW%V", "KW %V/%G"),
        *("Week of %Y-%m-%d", "%Y-%m-%d - %Y-%m-%d", "%G-%V", "%G%V", "%V", "W%V", "%d-%b"),
    ],
)
def test_every_spelling_of_a_date_shows_the_order_and_a_gap(form, tmp_path):
    header, *rows = dated([day.strftime(form) for day in days("2023-11-13", 12, 7)], "week")
    for way in (1, -1):
        assert read(tmp_path, "\n".join([header, *rows[::way]])) == list(range(1, 13))
    with pytest.raises(UserError, match=r"gap: no row for 1 (week|period).*\(row 4\)"):
        read(tmp_path, "\n".join([header, *rows[:3], *rows[4:]]))


@pytest.mark.parametrize(
    ("cells", "span"),
    [
        ("2023-12|2024-01|2024-02", "3 months, 2023-12 to 2024-02"),
        ("Dec-23|Jan-24|Feb-24", "3 months, 2023-12 to 2024-02"),
        ("12/2023|01/2024|02/2024", "3 months, 2023-12 to 2024-02"),
        ("Dezember 2023|janv. 2024|febrero de 2024", "3 months, 2023-12 to 2024-02"),
        ("2023-12-31|2024-01-31|2024-02-29", "3 months, 2023-12 to 2024-02"),
        ("2024-01-27|2024-02-24|2024-03-30", "3 months, 2024-01 to 2024-03"),
        ("Q4 2023|2024-Q1|2024Q2", "3 quarters, 2023-10 to 2024-04"),
        ("Nov|Dec|Jan", "3 months, Nov to Jan"),
        ("28. Februar 2024|29. Feb. 2024|1. März 2024", "3 days, 2024-02-28 to 2024-03-01"),
        ("45351|45352|45353", "3 days, 2024-02-29 to 2024-03-02"),
        ("1709164800|1709251200|1709337600", "3 days, 2024-02-29 to 2024-03-02"),
        ("24-02-28|24-02-29|24-03-01", "3 days, 2024-02-28 to 2024-03-01"),
        ("2024-03-25|2024-04-02|2024-04-08", "3 weeks, 2024-03-25 to 2024-04-08"),
        ("2024-01-01|2024-01-15|2024-01-29", "3 periods of 2 weeks, 2024-01-01 to 2024-01-29"),
        ("2024-1-1 11:00 AM|2024-1-1 12:00 PM|2024-1-1 1:00 PM", "3 hours, 2024-01-01 11:00 to"),
    ],
)
def test_the_length_of_a_period_comes_from_the_dates(cells, span, tmp_path):
    header, *rows = dated(cells.split("|"))
    assert read(tmp_path, "\n".join([header, *rows[::-1]])) == [1, 2, 3]
    assert sales(tmp_path / "s.csv").span.startswith(span)


@pytest.mark.parametrize(
    ("header", "form", "step"),
    [
        *((x, "%Y%m", 31) for x in ("period", "date", "YearMonth", "yyyymm", "year_month")),
        *((x, "%G%V", 7) for x in ("period", "yearweek", "year_week")),
        *((x, "%V", 7) for x in ("sales_week", "WeekNum")),
        *(("date", x, step) for x in ("%b %d", "%b-%d") for step in (1, 7)),
    ],
)
def test_loosely_named_and_short_dates_show_the_order_and_a_gap(header, form, step, tmp_path):
    first = {31: "2023-11-01", 7: "2023-11-06", 1: "2023-11-25"}[step]
    header, *rows = dated([day.strftime(form) for day in days(first, 14, step)], header)
    assert read(tmp_path, "\n".join([header, *rows[::-1]])) == list(range(1, 15))
    with_gap = "\n".join([header, *rows[:3], *rows[4:]])
    assert read(tmp_path, with_gap, gaps="zero") == [1, 2, 3, 0, *range(5, 15)]


@pytest.mark.parametrize(
    ("header", "form"),
    [("sold on", "%d/%m"), ("Dzien", "%d maja %Y"), ("Fiscal week", "FY%y W%d"), ("x", "%Y年%d日")],
)
def test_dates_that_cannot_be_read_are_not_passed_over(header, form, tmp_path):
    text = "\n".join(dated([day.strftime(form) for day in days("2024-05-20", 4, -1)], header))
    with pytest.raises(UserError, match=r"not a whole date.*'date: none'"):
        read(tmp_path, text)
    assert read(tmp_path, text, date="none") == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("each_day", "on_sunday", "message"),
    [
        ("{0},tea,10", "{0},Week total,70", "row 9, column 'item': .* total of the rows beside"),
        ("{0},a,1\n{0},a Total,1\n{0},b,2\n{0},b Total,2", "", "row 3, column 'item': .* twice"),
        ("{0},tea,10", "{0:%G-W%V},,70", "row 9, column 'date': '2024-W01' stands for the days"),
    ],
)
def test_subtotals_with_a_date_are_never_summed(each_day, on_sunday, message, tmp_path):
    rows = (
        f"{each_day}\n{on_sunday * (x.weekday() == 6)}".format(x) for x in days("2024-01-01", 14)
    )
    with pytest.raises(UserError, match=message):
        read(tmp_path, "\n".join(["date,item,units", *map(str.strip, rows)]), period="week")


def test_an_item_named_total_is_summed(tmp_path):
    rows = (f"{x},tea,{x.day}\n{x},Colgate Total,2" for x in days("2024-01-01", 7))
    assert read(tmp_path, "\n".join(["date,item,units", *rows]), period="week") == [28 + 14]


def test_an_item_that_seldom_sells_has_the_days_of_its_file(tmp_path):
    every, sold = days("2024-01-01", 90), [0, 20, 55, 89]
    rows = [*(f"{day},tea,1" for day in every), *(f"{every[i]},jam,5" for i in sold)]
    text = "\n".join(["date,item,units", *rows])
    wanted = [5 * (i in sold) for i in range(90)]
    assert read(tmp_path, text, where={"item": "jam"}, gaps="zero") == wanted
    weekly = [sum(wanted[i : i + 7]) for i in range(0, 84, 7)]
    assert read(tmp_path, text, where={"item": "jam"}, gaps="zero", period="week") == weekly


def test_days_in_one_file_and_weeks_in_another_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text("\n".join(dated(days("2024-01-01", 14))))
    (tmp_path / "b.csv").write_text("\n".join(dated(days("2024-01-01", 2, 7))))
    a, b = ({"csv": f"{name}.csv", "column": "units"} for name in "ab")
    with pytest.raises(UserError, match=r"1 day in a\.csv and 1 week in b\.csv.*'period'"):
        histories(network(tmp_path, a, b))
    assert histories(network(tmp_path, a | {"period": "week"}, b)) == [[28, 77], [1, 2]]


def test_day_and_month_are_asked_for_only_where_they_matter(tmp_path):
    text = "\n".join(dated(["01/03/2024", "02/03/2024", "02/04/2024"]))
    for keys in ({}, {"gaps": "zero"}):
        with pytest.raises(UserError, match=r"'01/03/2024' does not show .* date_order: day_first"):
            read(tmp_path, text, **keys)
    assert read(tmp_path, text, gaps="closed") == [1, 2, 3]
    assert read(tmp_path, text, gaps="zero", date_order="day_first") == [1, 2, *[0] * 30, 3]
    text = "\n".join(dated(["01/02/2024", "02/01/2024"]))
    with pytest.raises(UserError, match="date_order"):
        read(tmp_path, text, gaps="closed")
    assert read(tmp_path, text, gaps="closed", date_order="day_first") == [2, 1]
    assert read(tmp_path, text, gaps="closed", date_order="month_first") == [1, 2]
    assert sales(DATA / "sales" / "newest-first-ampm.csv").span == (
        "4 months, 2024-01 to 2024-04, or as 4 days, 2024-03-01 to 2024-03-04"
    )


def weeks(*numbers, more=""):
    return "week,store,units\n" + "".join(f"{number},{more},1\n" for number in numbers)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("w,units\n1,5\n\n2,\n", "row 4, column 'units': the demand is blank"),
        ("w;units\n1;2,5\n", "row 2, column 'units': a demand must be a whole number"),
        ("w,units\n1,-2\n", "row 2, column 'units': a demand must be from 0"),
        ("w,units\n1,n/a\n2,3\n", "row 2, column 'units': 'n/a' is not a number"),
        ("units\n4\nno data\n", "row 3, column 'units': 'no data' is not a number"),
        ("w;units\n1;1.000\n", "row 2, column 'units': '1.000' may be 1 or 1000"),
        ("w,units\n1,12,5\n", "row 2: it has more cells than the header"),
        ("units,Units\n1,2\n", "row 1: the column 'units' stands twice"),
        ("a,units\n1,2\nunits,a\n3,4\n", "row 3: it repeats the header .* another order"),
        ("d,units\n2024-01-01,1\n2024-01-02,1\n2024-01-02,1\n", "row 4, column 'd': the date rep"),
        ("date,units\n2024-01-01,5\n2024-01-02,7\n,13\n", "row 4, column 'date': it is blank"),
        ("date,units\n2024-02-28,5\n2024-02-29,7\n2024-02-30,1\n", "'2024-02-30' is not a date"),
        ("date,units\n13/01/2024,5\n14/01/2024,7\n01/15/2024,1\n", "'01/15/2024' is not a date"),
        ("date,units\n2 maja 2024,5\n1 maja 2024,7\n", "not a whole date.*'date: none'"),
        ("date,units\n2024-12-03,1\n13/03/2024,2\n14/03/2024,3\n", "written in two ways"),
        ("units\n5\n7\n6\n1\n19\n", "row 6: it is the sum of the rows above it"),
        ("note,units\na,5\ntotal outage,0\nb,6\n", "row 3: it begins with 'total outage'"),
        ("store,units\na,5\nb,50\na,7\nb,70\n", "'store' has 2 values.*where: {store: a}"),
        ("a,b,units\n2024-01-01,2024-01-05,1\n2024-01-02,2024-01-04,2\n", "as in date: a"),
        ("store,2024-01-01,2024-01-02,2024-01-03\na,1,2,3\n", "dates across the top"),
        (weeks(49, 50, 1, 2), "row 4, column 'week': the week is out of order"),
        (weeks(*range(1, 53), more="a") + weeks(*range(1, 53), more="b"), "where: {store: a}"),
        (",date,store,n\n0,2024-01-01,units,5\n", "rows with that store"),
        ("store,1.1.2024,2.1.2024,3.1.2024\nunits,1,2,3\nb,4,5,6\n", "dates across the top"),
        ("units\n", "no rows below"),
        ("", "is empty"),
        ("PK\x03\x04", "is not an .xlsx workbook, or is damaged"),
        (b"\xd0\xcf\x11\xe0", "is an .xls workbook"),
        ("units\n" + "1\n" * 100_001, "more than 100,000 periods"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_wrong_or_ambiguous_is_refused_by_its_place(content, message, tmp_path):
    with pytest.raises(UserError, match=f"s.csv.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("units\n1\n", {"gaps": "zero"}, "no column of dates, which 'gaps' needs"),
        ("units\n1\n", {"sheet": "a"}, "is no workbook"),
        ("date,units\n2024-01-01,1\n2024-01-02,1\n2042-01-03,1", {"gaps": "zero"}, "mistyped"),
        ("date,units\n2024-01-01,1\n2024-01-08,1", {"period": "month"}, "1 week apart"),
        ("date,units\n2024-01-01,1\n2024-01-02,1", {"period": "month"}, "one whole month"),
        ("date,units\n2024-01-01,1\n2024-01-01,-2", {"period": "day"}, "add up to -1"),
        ("store,week,units\na,1,5\n,2,5\n,3,5\n", STORE_A, "blank in most rows"),
        *(
            (
                "date,store,units\n2024-01-01,a,1\n2024-01-01,b,2\n2024-01-01,X,3\n"
                "2024-01-02,a,4\n2024-01-02,X,4\n".replace("X", label),
                {"period": "day"},
                "row 4, column 'store': this row is the total of the others",
            )
            for label in ("Total", "All stores", "", "NULL")
        ),
    ],
)
def test_a_key_that_does_not_fit_the_file_is_refused(content, keys, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, **keys)


def test_keys_settle_what_the_file_leaves_open(tmp_path):
    assert [read(tmp_path, "units\n1.000", decimal=x) for x in ("point", "comma")] == [[1], [1000]]
    text = "a,b,units\n2024-01-01,2024-01-05,1\n2024-01-02,2024-01-04,2\n"
    assert [read(tmp_path, text, date=x) for x in ("a", "B", "None")] == [[1, 2], [2, 1], [1, 2]]
    assert read(tmp_path, weeks(*range(1, 53), *range(1, 53), more="a")) == [1] * 104


def test_a_tills_receipts_are_summed_into_whole_weeks(tmp_path):
    lines = ["Receipt,Time,Item,Units"]
    for day in (day for day in days("2024-02-28", 21) if day.weekday() != 6):
        sold = [("09:05", "tea", day.day), ("13:41", "tea", 3), ("13:41", "jam", 9)]
        lines += [f"{len(lines)},{day} {x},{item},{n}" for x, item, n in sold]
        lines.append(f"{len(lines)},{day} 17:20,tea,-1")
    text, keys = "\n".join(lines), {"where": {"item": "tea"}, "period": "week"}
    with pytest.raises(UserError, match=r"no row with item tea for 1 day \(2024-03-03\)"):
        read(tmp_path, text, **keys)
    wanted = [sum(range(4, 10)) + 12, sum(range(11, 17)) + 12]
    assert read(tmp_path, text, **keys, gaps="closed") == wanted
    assert sales(tmp_path / "s.csv", **keys, gaps="zero").report("s.csv") == (
        "s.csv: read 36 rows as 2 weeks, 2024-03-04 to 2024-03-11. Left out: rows 2, 3, 5, 6, 7, 9 "
        "and 12 more (part of a period); 18 rows that 'where' does not choose."
    )
    assert (
        "Summed over more than one store." in sales(DATA / "sales/long.csv", period="day").remarks
    )
    text = "\n".join(dated(days("2024-01-01", 70), values=[1] * 70))
    assert read(tmp_path, text, period="month") == [31, 29]


def test_stores_of_one_file_share_their_periods(tmp_path):
    rows = ["01,a,5", "02,a,7", "04,a,6", "04,b,60", "01,b,50", "02,c,1", "05,c,1"]
    (tmp_path / "s.csv").write_text("date,store,units\n2024-03-" + "\n2024-03-".join(rows))
    a, b = ({"csv": "s.csv", "column": "units", "where": {"store": x}} for x in "ab")
    assert histories(network(tmp_path, a, b | {"gaps": "closed"})) == [[5, 7, 6], [50, 0, 60]]
    zeros = [[5, 7, 0, 6, 0], [50, 0, 0, 60, 0]]  # Neither sold any on the file's last day.
    assert histories(network(tmp_path, a | {"gaps": "zero"}, b)) == zeros
    with (tmp_path / "s.csv").open("a") as file:
        file.write("\n2024-03-20,c,1")
    assert histories(network(tmp_path, a | {"gaps": "zero"})) == [[5, 7, 0, 6]]
    both = a | {"where": {"store": ["a", "b"]}, "period": "day", "gaps": "closed"}
    assert histories(network(tmp_path, both)) == [[55, 7, 66]]
    (tmp_path / "s.csv").write_text("week,store,units\n1,a,1\n2,a,1\n3,a,1\n2,b,1\n3,b,1\n")
    with pytest.raises(UserError, match=r"no row with store b for 1 week, before 2 \(row 5\)"):
        histories(network(tmp_path, a, b))


def test_loading_reports_what_it_read_once_a_command(tmp_path, caplog, capsys):
    demand = {"csv": str(DATA / "sales" / "pivot-subtotals.csv"), "column": "units", "gaps": "zero"}
    file = network(tmp_path, demand)
    wanted = (
        "pivot-subtotals.csv: read 4 rows as 7 weeks, 2024-01-01 to 2024-02-12. "
        "Left out: rows 4, 7, 8 (totals). Periods counted as 0: 3 for 'units'."
    )
    with caplog.at_level(logging.INFO, "jaxmarl_coop"):
        histories(file)
    assert caplog.messages == [wanted]
    assert run_command(lambda _: histories(file) and histories(file), ["--json"]) == 0
    assert capsys.readouterr() == ("[[5, 7, 0, 0, 0, 6, 4]]\n", wanted + "\n")


def test_a_workbook_reads_like_its_csv(tmp_path):
    rows = zip(days("2024-03-01", 3)[::-1], [1200.0, "0", 11.999999999999998], strict=True)
    body = [["Sales"], [], [None, "Date", "Units"], *([None, *row] for row in rows)]
    body.append([None, "Total", 1212])
    (tmp_path / "far").mkdir()
    save_book(tmp_path / "far" / "s.xlsx", about=[["By the till"]], data=body, hidden=body)
    (mine := tmp_path / "mine").mkdir()
    env = Inventory(network=network(mine, {"xlsx": "../far/s.xlsx", "column": "units"}))
    assert env.supply.demands[0].values.tolist() == [12, 0, 1200]
    for name, content in env.file_copies()[1].items():
        (tmp_path / name).write_bytes(content)
    assert Inventory(network=tmp_path / "network.yaml") == env


def test_a_workbooks_sheet_is_never_a_silent_choice(tmp_path):
    path = save_book(tmp_path / "s.xlsx", North=[["units"], [1], [2]], South=[["units"], [3], [4]])
    with pytest.raises(UserError, match=r"sheets 'North' and 'South' .* sheet: 'North'"):
        sales(path)
    with pytest.raises(UserError, match="unknown sheet"):
        sales(path, sheet="East")
    demands = ({"xlsx": "s.xlsx", "column": "units", "sheet": x} for x in ("south", "north"))
    assert histories(network(tmp_path, *demands)) == [[3, 4], [1, 2]]


@pytest.mark.parametrize(
    ("cell", "message"),
    [("#N/A", "'#N/A' is not a number"), (1.125, "not 1.125"), ("=1+1", "the demand is blank")],
)
def test_a_workbooks_cell_without_a_demand_is_named(cell, message, tmp_path):
    path = save_book(tmp_path / "s.xlsx", data=[["week", "units"], [1, 5], [2, cell]])
    with pytest.raises(UserError, match=f"sheet 'data', row 3, column 'units': .*{message}"):
        sales(path)


def test_files_past_the_limits_and_other_archives_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "s.ods", "w") as archive:
        archive.writestr("content.xml", "<a/>")
    with pytest.raises(UserError, match=r"not an \.xlsx workbook"):
        sales(tmp_path / "s.ods")
    path = save_book(tmp_path / "s.xlsx", data=[["units"], *[[1]] * 20])
    for module, limit in ((table, "MAX_ROWS"), (workbook, "MAX_CELLS"), (workbook, "MAX_UNPACKED")):
        monkeypatch.setattr(module, limit, 10)
        with pytest.raises(UserError, match="the limit for a"):
            sales(path)
        monkeypatch.undo()

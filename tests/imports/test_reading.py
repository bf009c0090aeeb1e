"""Files as people save them give the same tasks as clean ones, or the cause."""

import csv
import io
import json
import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from remit_common.refusals import InvalidInput, Refusal
from remit_tasks.imports.reading.backlog import Backlog
from remit_tasks.imports.reading.files import read_table
from remit_tasks.imports.shapes import ReadingOptions
from tests.imports.support import sample, workbook

CLEAN = sample("tasks.csv").decode()
HEADER, *ROWS = csv.reader(io.StringIO(CLEAN))


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    backlog = Backlog(read_table(content, ReadingOptions(**options)), "")
    backlog.read(on_rows=lambda _: None)
    return backlog


def tasks_in(content, **options):
    backlog = read(content, **options)
    rows = list(backlog.tasks())
    keys = {row["number"]: row["key"] for row in rows}
    links = {(keys[each["number"]], keys.get(each["other_number"])) for each in backlog.links()}
    assert backlog.problems == []
    return {row["key"]: row["fields"] for row in rows}, links


def only_task(content, **options):
    [task] = tasks_in(content, **options)[0].values()
    return task


def problems_in(content):
    return [(problem.row, problem.column, problem.text) for problem in read(content).problems]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


FRENCH = as_csv([HEADER, *ROWS], delimiter=";").replace("1.5", "1,5").replace("12.25", "12,25")
SAVED_FORMS = {
    "semicolons and decimal commas": FRENCH,
    "windows-1252": FRENCH.encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": as_csv([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "separator line": "sep=;\r\n" + FRENCH,
    "old mac lines": CLEAN.replace("\n", "\r"),
    "title rows": "Tasks\nExported on 4 January, 2027\n\n" + CLEAN,
    "empty rows": as_csv([HEADER, [], ROWS[0], [""] * 10, *ROWS[1:], [" "]]),
    "empty first column": as_csv([["", *row] for row in [HEADER, *ROWS]]),
    "letter case": as_csv([[n.upper().replace(" ", "_") for n in HEADER], *ROWS]).replace(
        "high", "HIGH"
    ),
    "repeated column": as_csv([[*row, row[1]] for row in [HEADER, *ROWS]]),
    "joined twice": CLEAN + CLEAN,
    "pasted from a chat": f"```csv\n{CLEAN}```\n",
    "exponent": CLEAN.replace("1.5", "1.5E+00"),
    "total": CLEAN + "Total,,,,,,,,13.75,\n",
    "workbook": workbook(Cover=[["Summary"], ["Ours"]], Tasks=[["Plan"], [], HEADER, *ROWS]),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_form_reads_as_the_clean_file(form):
    assert tasks_in(SAVED_FORMS[form]) == tasks_in(CLEAN)


def test_json_reads_the_same_however_it_is_wrapped():
    items = json.loads(sample("tasks.json"))
    expected = tasks_in(sample("tasks.json"))
    assert expected[0]["WEB-2"] == tasks_in(CLEAN)[0]["WEB-2"]
    assert tasks_in(json.dumps({"name": "Plan", "tasks": items})) == expected
    assert tasks_in("\n".join(map(json.dumps, items))) == expected
    assert tasks_in(sample("tasks.json").decode().encode("utf-16")) == expected


@pytest.mark.parametrize(
    "typed", ["1.5", "1,5", "1.50", "1,5 h", "1h 30m", "1h30", "90 min", "1:30"]
)
def test_hours_as_people_type_them(typed):
    assert only_task(f"Title;Hours\nA;{typed}")["estimate_hours"] == Decimal("1.5")


@pytest.mark.parametrize("typed", ["1,500", "1.500", "2 days", "-1", "50%", "9" * 40])
def test_doubtful_hours_are_named(typed):
    [(row, column, text)] = problems_in(f"Title;Hours\nA;{typed}")
    assert (row, column) == (2, "Hours")
    assert typed in text


@pytest.mark.parametrize("grouped", ["{},{}", "{}.{}", "{} {}", "{}{}.0"])
def test_jiras_numbers_survive_a_spreadsheet(grouped):
    header, *rows = csv.reader(io.StringIO(sample("jira.csv").decode()))
    for row in rows:
        for at in header.index("Parent"), header.index("Original estimate"):
            row[at] = row[at] and grouped.format(row[at][:-3], row[at][-3:])
    assert tasks_in(as_csv([header, *rows])) == tasks_in(sample("jira.csv"))


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ("h2. Steps\n# Send\n## Twice\n#* Or more", "## Steps\n1. Send\n   1. Twice\n   * Or more"),
        ("Run:{code:sh}# h1. {{a}}{code}Then {{b}}", "Run:\n```sh\n# h1. {{a}}\n```\nThen `b`"),
        ("{noformat}```{code}{noformat}", "````\n```{code}\n````"),
        ("See [the spec|https://example.com/a]", "See [the spec](https://example.com/a)"),
        ("An open {code} and #12 stay", "An open {code} and #12 stay"),
    ],
)
def test_jiras_markup_becomes_markdown_and_no_other_files_does(markup, markdown):
    header = ["Summary", "Issue key", "Issue id", "Issue Type", "Description"]
    from_jira = as_csv([header, ["Mend", "A-1", "10001", "Bug", markup]])
    assert only_task(from_jira)["description"] == markdown
    assert only_task(as_csv([["Title", "Description"], ["Mend", markup]]))["description"] == markup


def test_typed_cells_of_a_workbook():
    rows = [["ID", "Title", "Hours"], [7, 2027, 0.1 + 0.2]]
    assert tasks_in(workbook(Tasks=rows))[0] == {
        "7": {"title": "2027", "estimate_hours": Decimal("0.3")}
    }


def test_one_column_keeps_its_commas():
    assert only_task("Title\nWash, dry; fold")["title"] == "Wash, dry; fold"


@pytest.mark.parametrize("title", ["Don’t", "In €", "Naïve résumé", "Straße", "Cœur", "Ação"])
def test_windows_1252_is_read_and_reported(title):
    content = f"Key,Title\n1,{title}".encode("cp1252")
    assert only_task(content)["title"] == title
    assert title in read(content).findings().notes[0]


@pytest.mark.parametrize(
    ("title", "encoding"),
    [("Исправить вход", "cp1251"), ("ログインを修正する", "cp932"), ("修复登录错误", "gbk")],
)
def test_another_code_page_has_to_be_named(title, encoding):
    content = f"Key,Title\n1,{title}".encode(encoding)
    with pytest.raises(InvalidInput) as caught:
        read(content)
    assert "name its encoding" in caught.value.hint
    assert only_task(content, encoding=encoding)["title"] == title


def test_one_of_several_sheets_has_to_be_named():
    content = workbook(May=[["ID", "Title"], [1, "A"]], June=[["ID", "Title"], [1, "B"]])
    with pytest.raises(InvalidInput, match="'May', 'June'"):
        read(content)
    assert only_task(content, sheet="june")["title"] == "B"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("Titel,Prio\nA,1", "starts with 'Titel,Prio'"),
        ('Key,Title\n1,A\n2,"cut sh', "Row 3 has a quotation mark"),
        ('[{"title": "A"},\n]', "trailing comma before end of array at line 1, column 16"),
        ('[{"title": "A"}, 3]', "Item 2"),
        ('[{"title": "A", "title": "B"}]', "'title' twice"),
        ("[" * 100_000, "nested"),
        ("<html><table>", "HTML"),
        (workbook(Tasks=[HEADER])[:900], "damaged"),
    ],
    ids=range(9),
)
def test_an_unreadable_file_names_the_cause(content, cause):
    with pytest.raises(InvalidInput, match=re.escape(cause)):
        read(content)


def test_every_bad_cell_is_named():
    content = (
        "Key,Title,Priority,Stake,Skills,Title\n"
        "1,,soon,huge,go:9,\n"
        "\n"
        "2,A,,,,B\n"
        "3,C\0,,,,\n"
        "4,D,,,,,stray\n"
        "5,E,,,,\n"
        "5,F,,,,\n"
        ",G,,,,\n"
        "1.2E+15,H,,,,\n"
    )
    assert [problem[:2] for problem in problems_in(content)] == [
        *[(2, "Title"), (2, "Skills"), (2, "Priority"), (2, "Stake")],
        *[(4, "Title"), (5, "Title"), (6, None), (8, "Key"), (9, "Key"), (10, "Key")],
    ]


WORDS = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(' \n",;\t|'))


@given(
    descriptions=st.lists(WORDS, min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_arrives_as_written(descriptions, separator, encoding):
    rows = [[n, "A task", text] for n, text in enumerate(descriptions)]
    content = as_csv([["Key", "Title", "Description"], *rows], delimiter=separator)
    tasks, _ = tasks_in(content.encode(encoding))
    assert [task["description"] for task in tasks.values()] == [d.strip() for d in descriptions]


@given(
    content=st.sampled_from([CLEAN.encode(), sample("github.json"), SAVED_FORMS["workbook"]]),
    at=st.floats(0, 1),
    damage=st.binary(max_size=6),
    is_cut=st.booleans(),
)
def test_a_damaged_file_is_read_or_refused(content, at, damage, is_cut):
    position = int(at * len(content))
    rest = b"" if is_cut else content[position + len(damage) :]
    try:
        backlog = read(content[:position] + damage + rest)
    except Refusal as refusal:
        assert refusal.code in ("invalid_input", "too_large")  # noqa: PT017
    else:
        assert len(list(backlog.tasks())) <= backlog.findings().rows

"""The README's table of rules stays true."""

import re
from pathlib import Path

HERE = Path(__file__).parents[1]


def test_the_table_of_rules_names_every_test_and_no_other() -> None:
    sources = "".join(path.read_text() for path in (HERE / "tests").glob("test_*.py"))
    tests = re.findall(r"^def (test_\w+)", sources, re.MULTILINE)
    table = (HERE / "README.md").read_text().split("### In tests of their own")[1].split("###")[0]
    rows = [row.split("|")[-2] for row in table.splitlines() if row.startswith("|")]
    named = {words: [test for test in tests if words in test] for words in re.findall(r"`(\w+)`", "".join(rows))}
    assert {words: found for words, found in named.items() if len(found) != 1} == {}
    assert set(tests) == {found for (found,) in named.values()}

import pytest

from tokclaims.argv import classify_arguments


@pytest.mark.parametrize(
    ("command_line", "expected_kinds"),
    [
        ("--corpus a.txt b.txt t.json c.txt", "option value extra_value positional positional"),
        ("--corpus=a.txt b.txt -k c.txt d.txt", "option extra_value option value positional"),
        ("--corpus - b.txt", "option value extra_value"),
        ("--corpus -a.txt b.txt", "option value extra_value"),
        ("--fetch lemmas --study=x lemmas", "option positional option positional"),
        ("--unknown --corpus a.txt b.txt", "option option value extra_value"),
    ],
)
def test_each_argument_is_classified(command_line, expected_kinds):
    predicates = {"--corpus": lambda text: text.endswith(".txt")}
    arguments = list(classify_arguments(command_line.split(), predicates, ["--fetch"]))
    assert [argument.text for argument in arguments] == command_line.split()
    assert [argument.kind for argument in arguments] == expected_kinds.split()
    assert {argument.option for argument in arguments if argument.kind == "extra_value"} <= {
        "--corpus"
    }

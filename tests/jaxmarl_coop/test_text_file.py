import pytest

from jaxmarl_coop._io.text_file import read_text

WESTERN = ["Zürich", "é", "€", "£5", "Škoda", "“x”", "1\xa0200", "±2 °C"]
OTHERS = ["Łódź", "東京", "Москва", "✓"]
FORMS = ["{}", "name: {}\n", "# coding: latin-1\n{}: 1\n", "a,b\n" + "1,2\n" * 1000 + "{},3\n"]


@pytest.mark.parametrize(
    ("encoding", "mark"),
    [("cp1252", ""), ("utf-8", ""), *((x, "\ufeff") for x in ("utf-8", "utf-16-le", "utf-16-be"))],
)
def test_a_file_with_one_unusual_word_is_read_exactly(encoding, mark, tmp_path):
    words = WESTERN if encoding == "cp1252" else WESTERN + OTHERS
    for text in ["", *(form.format(word) for form in FORMS for word in words)]:
        (tmp_path / "file").write_bytes((mark + text).encode(encoding))
        assert read_text(tmp_path / "file", 2**20, "a test") == text


def test_any_bytes_reach_the_parser_which_says_what_is_wrong_with_them(tmp_path):
    (tmp_path / "file").write_bytes(b"PK\x03\x04" + bytes(range(256)))
    assert read_text(tmp_path / "file", 2**20, "a test").startswith("PK\x03\x04\0")

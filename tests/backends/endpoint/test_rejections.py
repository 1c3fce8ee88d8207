"""A server's failure never replaces a translation with nothing."""

from pathlib import Path

import pytest

from stand_in_server import copied, error

pytestmark = pytest.mark.deployed

CATALOGUE = 'msgid "Hund"\nmsgstr "hound"\n\nmsgid "Katze. Maus."\nmsgstr "Puss. Mouse."\n'


def rejecting(*words, status=400):
    def answer(request):
        is_rejected = any(word in request.source for word in words)
        return error(status, "no such luck") if is_rejected else copied(request)

    return answer


@pytest.mark.parametrize("status", [400, 500])
@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", "Hund\n\n12\nKatze\n"), ("a.po", CATALOGUE)]
)
def test_a_run_of_nothing_but_rejections_fails_and_leaves_the_output(
    spa, server, bundle, status, name, content
):
    Path(name).write_text(content)
    output = Path(f"old.{name}")
    output.write_text(content)
    server.answer = rejecting("Hund", "Katze", "Maus", status=status)
    command = ("translate", "-m", bundle, "-i", name, "--overwrite")
    for destination in (output, f"new.{name}", "-"):
        exit_status, _, messages = spa(*command, "-o", destination)
        assert exit_status == 1 and "no such luck" in messages
    assert output.read_text() == content
    assert not Path(f"new.{name}").exists()


@pytest.mark.parametrize("holder", ["in.po", "out.po"])
def test_a_rejected_sentence_keeps_its_units_old_text_under_overwrite(spa, server, bundle, holder):
    Path("in.po").write_text('msgid "Hund"\nmsgstr ""\n\nmsgid "Katze. Maus."\nmsgstr ""\n')
    Path(holder).write_text(CATALOGUE)
    server.answer = rejecting("Maus")
    assert spa("translate", "-m", bundle, "-i", "in.po", "-o", "out.po", "--overwrite")[0] == 0
    result = Path("out.po").read_text()
    assert 'msgstr "HUND"' in result
    assert '\n\nmsgid "Katze. Maus."\nmsgstr "Puss. Mouse."' in result


def test_plain_lines_may_keep_a_gap_but_never_gain_one(spa, server, bundle):
    Path("in.txt").write_text("Hund\nKatze\nMaus\n")
    command = ("translate", "-m", bundle, "-i", "in.txt", "-o", "out.txt")
    server.answer = rejecting("Maus")
    assert [spa(*command)[0] for _ in range(2)] == [0, 0]

    server.answer = rejecting("Katze")
    status, _, messages = spa(*command, "--overwrite")
    assert status == 1 and "Line 2 was not translated" in messages
    assert Path("out.txt").read_text() == "HUND\nKATZE\n\n"

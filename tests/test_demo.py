import re

from recrush import demo


def test_demo_finds_networking_docstrings(capsys):
    demo.main()

    match = re.search(r"precision (\d+)%, recall (\d+)%\.\n$", capsys.readouterr().out)
    precision, recall = map(int, match.groups())
    assert precision + recall > 125

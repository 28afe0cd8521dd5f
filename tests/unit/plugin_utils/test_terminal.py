from ansible_collections.gpufleet.cluster.plugins.plugin_utils import terminal


def test_lines_come_whole_in_pieces_that_awx_does_not_cut():
    text = "\n".join(["", *(f"node{number}  fail" * (number % 9) for number in range(400)), ""])
    pieces = list(terminal.pieces(text))
    assert "".join(pieces) == f"{text}\n"
    assert max(len(piece.replace("\n", "\r\n")) for piece in pieces) <= 1024


def test_a_line_longer_than_an_event_loses_no_word():
    text = " ".join(f"gpu-{number}" for number in range(900))
    pieces = list(terminal.pieces(text))
    assert "".join(pieces).split() == text.split()
    assert max(map(len, pieces)) <= 1024


def test_coloured_lines_fit_too():
    pieces = list(terminal.pieces("a\n" * 900, per_line=11))
    assert max(len(piece.replace("a\n", "\033[0;31ma\033[0m\r\n")) for piece in pieces) <= 1024

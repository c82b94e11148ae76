import torch
from hypothesis import example, given
from hypothesis import strategies as st

from recrush import RecrushError
from recrush.nn.layered import LayeredNetwork
from recrush.nn.notation import parse_notation

CONVOLUTIONS = ["(2)3c1s-", "(3)4c3s-"]
DENSE_LAYER = "8f-"
# Both shapes have 16 elements, which the last layer of every notation below matches.
ITEM_SHAPES = st.sampled_from([[1, 4, 4], [2, 8]])


def test_parse_notation_ignores_case_whitespace_and_dash_style():
    layers = parse_notation(" (32)3C1s – (64) 3c2s−\n512f")

    assert layers == ([(32, 3, 1), (64, 3, 2)], [512])


@given(st.lists(st.sampled_from(CONVOLUTIONS), max_size=8), st.integers(0, 4), ITEM_SHAPES)
def test_valid_notation_builds_a_network(convolutions, dense_count, shape):
    notation = "".join(convolutions) + DENSE_LAYER * dense_count + "16f"

    network = LayeredNetwork(notation, shape).eval()

    assert network.compute_energy(torch.zeros(3, *shape)).shape == (3,)


def test_arbitrary_notation_builds_a_network_or_raises_recrush_error():
    accepted_notations = []
    rejected_notations = []

    @given(st.lists(st.sampled_from([*"()0123cfs- ", *CONVOLUTIONS, DENSE_LAYER])), ITEM_SHAPES)
    @example(["(2)3c1s"], [1, 4, 4])
    @example(["("], [2, 8])
    def check_notation(fragments, shape):
        notation = "".join(fragments) + "-16f"
        try:
            network = LayeredNetwork(notation, shape).eval()
        except RecrushError:
            rejected_notations.append(notation)
            return
        accepted_notations.append(notation)
        assert network.compute_energy(torch.zeros(3, *shape)).shape == (3,)

    check_notation()

    assert "(2)3c1s-16f" in accepted_notations
    assert "(-16f" in rejected_notations

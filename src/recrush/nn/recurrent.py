"""The paper's recurrent network."""

from torch import Tensor, nn

from recrush.nn.reconstruction import ReconstructionNetwork

DROPOUT = 0.1


class GruNetwork(ReconstructionNetwork, tag="network.recurrent"):
    """Reconstructs each vector of a sequence from the GRU state that follows it."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        """Create the GRU and the projection from its states to the input space."""
        super().__init__(input_size=input_size, hidden_size=hidden_size)
        self.gru = nn.GRU(input_size, hidden_size, batch_first=True)
        self.output_projection = nn.Sequential(
            nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(hidden_size, input_size)
        )

    def reconstruct_from_state(
        self, batch: Tensor, initial_state: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return the reconstruction and the GRU states, shape (batch, sequence, hidden_size).

        Args:
            batch: Shape (batch, sequence, input_size).
            initial_state: Shape (batch, hidden_size), or None for zeros.
        """
        states, _ = self.gru(batch, None if initial_state is None else initial_state[None])
        return self.output_projection(states), states

    def reconstruct(self, batch: Tensor) -> Tensor:
        """Return the reconstruction, shape (batch, sequence, input_size)."""
        reconstruction, _ = self.reconstruct_from_state(batch, None)
        return reconstruction

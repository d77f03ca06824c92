"""A copy of a small array in this process, which takes the place of its history."""

from collections.abc import Sequence

from alchemist._control.session import Lease, Session
from alchemist._history.graph import Step
from alchemist._transfer.download import fetch_blocks
from alchemist._transfer.upload import Share, upload_shares
from alchemist._wire.description import Block, Description, as_matrix


class Snapshot(Step):
    """It keeps the blocks as they came, since `put` takes what `get` gives."""

    def __init__(self, session: Session, array: Description) -> None:
        self.made = [array.without_checksum()]
        self._indexed = array.stored_rows < as_matrix(array.shape)[0]
        self._blocks = fetch_blocks(session, array, indices=self._indexed)
        self.weight = sum(block.size for block in self._blocks)

    def __str__(self) -> str:
        return "sending the client's copy of it"

    def run(self, session: Session, inputs: Sequence[Description]) -> list[Lease]:
        [array] = self.made
        commit = {"shape": array.shape, "sparse": array.entries is not None, "order": array.order}
        begin = {"dtype": array.dtype.name, "shape": array.shape}
        labels = {"keys": array.keys, "indexed": self._indexed}
        return [upload_shares(session, {**begin, **labels}, commit, self._shares, self.weight)]

    def changed(self) -> str:
        return "the client's copy of it has changed; compute it again"

    def _shares(self, workers: int) -> list[Share]:
        dealt: list[list[Block]] = [[] for _ in range(workers)]
        start = 0
        for block in self._blocks:
            dealt[start * workers // self.made[0].stored_rows].append(block)
            start += block.fields["rows"]
        return [Share(sum(block.fields["rows"] for block in own), own) for own in dealt]

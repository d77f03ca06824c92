"""What happens while the client waits for the server: a progress bar, and Spark's cancellation."""

from collections.abc import Callable

from alchemist._control.session import Session
from alchemist._progress import Progress
from alchemist._spark.cancellation import Cancellation

# Is told the fraction done, often. It may raise, to cancel the work.
OnWait = Callable[[float], None]


class Waiting:
    """A block in which the client waits for the work called `label`. It gives an `OnWait`."""

    def __init__(self, session: Session, label: str) -> None:
        self._progress = Progress(label)
        self._cancellation = Cancellation(session, label)

    def __enter__(self) -> OnWait:
        return self._update

    def __exit__(self, *exception: object) -> None:
        with self._progress, self._cancellation:
            pass

    def _update(self, fraction: float) -> None:
        self._cancellation.check()
        self._progress.update(fraction)

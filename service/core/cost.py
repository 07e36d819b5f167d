"""What a piece of work will need, known before it starts."""

from dataclasses import dataclass

from schemas.limits import GIB, Limits
from service.core.errors import TooLargeError


@dataclass(frozen=True)
class Cost:
    seconds: float = 0.0
    """A rough time on one core, enough to tell cheap work from heavy work."""
    memory: float = 0.0
    """Peak working memory in bytes."""
    remedy: str = "Send fewer rows"
    """What to tell a caller when the memory is past the limit."""

    def __add__(self, other: "Cost") -> "Cost":
        """The cost of doing one after the other."""
        larger = max(self, other, key=lambda cost: cost.memory)
        return Cost(self.seconds + other.seconds, larger.memory, larger.remedy)

    def check(self, limits: Limits) -> None:
        if self.memory > limits.max_memory_bytes:
            raise TooLargeError(
                f"This needs about {self.memory / GIB:.3g} GiB of memory, and the limit is "
                f"{limits.max_memory_bytes / GIB:.3g} GiB (NEARKIN_MAX_MEMORY_BYTES). "
                f"{self.remedy}."
            )


def check_result_size(cells: int, limits: Limits, remedy: str) -> None:
    if cells > limits.max_result_cells:
        raise TooLargeError(
            f"The result would hold {cells:,} numbers, and the limit is "
            f"{limits.max_result_cells:,} (NEARKIN_MAX_RESULT_CELLS). {remedy}."
        )

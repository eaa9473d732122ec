"""The options that every list takes."""

from collections.abc import Sequence

from pydantic import BaseModel

from steadygraph.config.base import documented
from steadygraph.errors import InvalidInputError
from steadygraph.schemas.common import Item, Page


class Paging(BaseModel):
    limit: int = documented("The most entries on a page.", 100, 100, ge=1, le=10_000)
    cursor: str | None = documented(
        "The `next_cursor` of the page before.", "100", None, max_length=500
    )

    def offset(self) -> int:
        """The cursor of a list that never loses entries, which is how many came before."""
        if self.cursor is None:
            return 0
        if not (self.cursor.isascii() and self.cursor.isdigit() and len(self.cursor) < 10):
            raise InvalidInputError(
                "The cursor is not one that this list gave out. Pass next_cursor unchanged.",
                code="invalid_cursor",
            )
        return int(self.cursor)

    def next_cursor(self, shown: int, total: int) -> str | None:
        end = self.offset() + shown
        return str(end) if end < total else None

    def page(self, everything: Sequence[Item]) -> Page[Item]:
        return self.page_with(list(everything[self.offset() :][: self.limit]), len(everything))

    def page_with(self, items: list[Item], total: int) -> Page[Item]:
        """The page that holds `items`, which may be fewer than `limit`."""
        return Page(items=items, total=total, next_cursor=self.next_cursor(len(items), total))

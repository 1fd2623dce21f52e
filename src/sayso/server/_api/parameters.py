"""The query parameters and headers that several routes share."""

from typing import Annotated

from fastapi import Query

Limit = Annotated[int, Query(ge=1, le=500)]
ChatId = Annotated[str | None, Query(alias="chatId")]
CURSOR_HEADER = "Sayso-Cursor"

"""Refusals, as JSON that names the field at fault."""

import re
from collections.abc import Mapping

import msgspec
from starlette.responses import Response

_NAMED = re.compile(r"(?:unknown|required) field `(.*)`$|at (?:`key` in )?`\$\.(\w+)")


class Problem(msgspec.Struct):
    """Why a request was refused, and the field of it to mend."""

    error: str
    field: str | None


class RefusalError(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        field: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.field = field
        self.headers = headers

    @classmethod
    def of_invalid(cls, error: msgspec.ValidationError) -> "RefusalError":
        named = _NAMED.search(str(error))
        return cls(422, f"{error}.".replace("`$.", "`"), named and (named[1] or named[2]))

    def response(self) -> Response:
        body = msgspec.json.encode(Problem(str(self), self.field))
        return Response(body, self.status, self.headers, "application/json")

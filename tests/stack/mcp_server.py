"""An MCP server over stdio, with one tool for each kind of result."""

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from mcp.types import ImageContent, TextContent
from pydantic import BaseModel

server = FastMCP("test")


@server.tool
def echo(text: str) -> str:
    """Repeat a text."""
    return text


@server.tool
def blocks(texts: list[str]) -> list[TextContent]:
    """Give each text as its own block."""
    return [TextContent(type="text", text=text) for text in texts]


@server.tool
def chart() -> list[TextContent | ImageContent]:
    """Give a caption and an image."""
    image = ImageContent(type="image", data="iVBORw0KGgo=", mime_type="image/png")
    return [TextContent(type="text", text="Sales by month"), image]


@server.tool
def book(train: str) -> dict:
    """Book a seat."""
    if train == "full":
        raise ToolError("Try a later train.")
    return {"id": "K7Q2"}


@server.tool
def save() -> None:
    """Succeed without a word."""


class Fare(BaseModel):
    train: str
    price: float


@server.tool
def cheapest() -> Fare:
    """Give the cheapest fare."""
    return Fare(train="9:40", price=12.5)


@server.tool
def fares(under: float = 100) -> list[Fare]:
    """Give every fare below a price."""
    return [fare for fare in (Fare(train="7:10", price=30), cheapest()) if fare.price < under]


@server.tool
def total(prices: list[float]) -> float:
    """Add prices up."""
    return sum(prices)


if __name__ == "__main__":
    server.run(show_banner=False)

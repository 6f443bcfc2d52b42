"""A leaderboard in a terminal, as Markdown, as a web page and as CSV."""

from troth_contracts.leaderboard import Leaderboard
from troth_reports.formats import csv, html, markdown, terminal
from troth_reports.leaderboard import sentences, tables
from troth_reports.table import Column, Table


def leaderboard_text(board: Leaderboard, *, width: int = 100, ascii_only: bool = False) -> str:
    quote = terminal.quote
    return terminal.blocks(
        f"{sentences.title(board)}\n{sentences.headline(board, quote)}",
        terminal.draw(tables.ranking(board), ascii_only=ascii_only),
        terminal.bullets(sentences.left_out(board, quote), width),
        terminal.bullets(sentences.caveats(board, quote), width),
    )


def leaderboard_markdown(board: Leaderboard) -> str:
    quote = markdown.quote
    said = (*sentences.left_out(board, quote), *sentences.caveats(board, quote))
    head = [f"# {sentences.title(board)}", "", sentences.headline(board, quote), ""]
    body = markdown.draw(tables.ranking(board))
    return "\n".join([*head, *body, "", *(f"- {sentence}" for sentence in said), ""])


def leaderboard_html(board: Leaderboard) -> str:
    body = html.section("leaderboard.html", board=board, say=sentences, table=tables.ranking(board))
    return html.page(sentences.title(board), body)


def leaderboard_csv(board: Leaderboard) -> bytes:
    records = tables.records(board)
    return csv.draw(Table([*map(Column, records[0])], [list(it.values()) for it in records]))

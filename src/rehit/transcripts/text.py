"""Transcripts' figures for the terminal."""

from rich.console import Console

from rehit.report.text import dollars, figures_table, percent, printable
from rehit.transcripts.summary import Transcripts

_MOST_NOTES = 5


def print_transcripts(transcripts: Transcripts, console: Console) -> None:
    table = figures_table("Client", "Requests", "Input tokens", "Hit rate", "Cost", "Expiries", "Lost (est.)")
    for row in transcripts.clients:
        billed = (f"{row.requests:,}", f"{row.input_tokens:,}", percent(row.hit_rate), dollars(row.cost))
        table.add_row(row.client, *billed, f"{row.expiries:,}", dollars(row.expiry_cost))
    console.print(f"\nFrom coding agents' own transcripts (files: {transcripts.files:,})", style="bold")
    console.print(table)
    console.print(
        "Billed tokens at list prices, which a subscription does not pay. Requests that went through rehit are in"
        " the ledger too, so do not add the two up."
    )
    if any(row.expiries for row in transcripts.clients):
        console.print("An expiry is a pause that outlasted the cache. `rehit run --keep-warm` can bridge short ones.")
    if unknown := sum(row.unknown_price for row in transcripts.clients):
        console.print(f"Requests with an unknown price, left out of cost: {unknown:,}.")
    for note in transcripts.notes[:_MOST_NOTES]:
        console.print(printable(note), soft_wrap=True)
    if len(transcripts.notes) > _MOST_NOTES:
        console.print(f"--json lists all {len(transcripts.notes):,} notes.")

"""Charge a card, render the PDF, email the receipt. A file stands in for a bank that declines."""

from pathlib import Path

import towline

DECLINED = Path("card-declined")

app = towline.App()


@app.job(queue="billing")
def charge(invoice: int) -> None:
    if DECLINED.exists():
        raise towline.Fail(f"the card for invoice {invoice} was declined")
    record(f"charged {invoice}")


@app.job(queue="billing", tries=3)
def render_pdf(invoice: int) -> None:
    record(f"rendered {invoice}")


@app.job(queue="billing", tries=5, backoff=[10, 60])
async def email_receipt(invoice: int) -> None:
    record(f"emailed {invoice}")


@app.job(queue="billing")
def alert(invoice: int) -> None:
    failure = towline.current().failure
    assert failure
    record(f"alerted {invoice}: {failure.error}")


def record(line: str) -> None:
    with Path("billing.log").open("a") as file:
        print(line, file=file)


def bill(invoice: int) -> towline.ChainHandle:
    steps = charge.bind(invoice), render_pdf.bind(invoice), email_receipt.bind(invoice)
    return app.enqueue(towline.Chain(*steps, catch=alert.bind(invoice)))


if __name__ == "__main__":
    DECLINED.touch()
    chain = bill(9)
    app.drain()
    DECLINED.unlink()
    chain.retry()
    app.drain()
    print(Path("billing.log").read_text(), end="")

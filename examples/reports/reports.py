"""A web endpoint that starts a report, shows its progress, returns its result and cancels it.

towline worker reports:jobs --queue reports
uvicorn reports:api
"""

import time
from datetime import timedelta

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

import towline

jobs = towline.App()
api = FastAPI()


class Report(BaseModel):
    pages: int
    total_cents: int


@jobs.job(queue="reports", keep=timedelta(days=1))
def build_report(pages: int) -> Report:
    job, total = towline.current(), 0
    for page in range(1, pages + 1):
        job.checkpoint()
        time.sleep(0.05)  # Read and add up a page of orders.
        total += 100 * page
        job.progress(page, pages)
    return Report(pages=pages, total_cents=total)


@api.post("/reports", status_code=202)
async def start(pages: int) -> dict[str, str]:
    return {"id": (await build_report.aenqueue(pages)).id}


@api.get("/reports/{report_id}")
async def show(report_id: str) -> dict[str, object]:
    status = await jobs.find_job(report_id).astatus()
    return {"state": status.state, "pages_done": status.progress.done if status.progress else 0}


@api.get("/reports/{report_id}/result")
async def result(report_id: str) -> Report:
    try:
        return await jobs.find_job(report_id).aresult(timeout=30)
    except towline.JobFailed as error:
        raise HTTPException(409, str(error)) from None
    except TimeoutError:
        raise HTTPException(504, "The report is not ready. Ask again.") from None


@api.delete("/reports/{report_id}", status_code=202)
async def cancel(report_id: str) -> dict[str, bool]:
    return {"cancelled": await jobs.find_job(report_id).acancel()}


@api.exception_handler(towline.NotFound)
async def not_found(request: Request, error: towline.NotFound) -> JSONResponse:
    return JSONResponse({"detail": "No such report."}, status_code=404)

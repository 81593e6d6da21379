"""The routes."""

from collections.abc import Sequence

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST

from qtriage import __version__
from qtriage.errors import DataError
from qtriage.evaluation.drift import measure_drift
from qtriage.server import openapi
from qtriage.server.guard import Guard
from qtriage.server.lines import JSON_LINES, as_array, is_json_lines
from qtriage.server.metrics import Metrics, Timing
from qtriage.server.records import Verdict
from qtriage.server.watching import Served, WatchedModel


def create_app(model: WatchedModel, guard: Guard) -> FastAPI:
    # FastAPI's own documentation pages would load scripts from another host.
    app, metrics = FastAPI(title="qtriage", version=__version__, openapi_url=None), Metrics()
    app.add_middleware(Timing, metrics=metrics)
    app.add_exception_handler(DataError, _refuse)

    def current() -> Served:
        served = model.current()
        metrics.follow(served.sha256)
        return served

    def answer(
        served: Served, verdicts: Sequence[Verdict], content: bytes, kind: str = "application/json"
    ) -> Response:
        metrics.count(served.sha256, filter(None, (each.prediction for each in verdicts)))
        headers = {"X-Model": served.sha256}
        return Response(content, 200, headers, kind)

    @app.post("/predict", openapi_extra=openapi.scoring(batch=False))
    async def predict(request: Request) -> Response:
        """Score one row."""
        async with guard.body(request) as body:
            served, explain = current(), _wants_explanations(request)
            # A plain row takes less time to score than to hand to a thread.
            verdict = None if explain else served.scorer.score_plain(body)
            verdict = verdict or await run_in_threadpool(served.scorer.score_one, body, explain)
        return answer(served, [verdict], msgspec.json.encode(verdict))

    @app.post("/predict/batch", openapi_extra=openapi.scoring(batch=True))
    async def predict_batch(request: Request) -> Response:
        """Score an array of rows, or JSON Lines, in order."""
        async with guard.body(request) as body:
            served, explain = current(), _wants_explanations(request)
            has_lines = is_json_lines(body, request.headers.get("content-type", ""))
            if has_lines:
                body = await run_in_threadpool(as_array, body)
            verdicts = await run_in_threadpool(served.scorer.score_many, body, explain)
        if has_lines:
            return answer(
                served, verdicts, msgspec.json.Encoder().encode_lines(verdicts), JSON_LINES
            )
        return answer(served, verdicts, msgspec.json.encode(verdicts))

    @app.get("/health", openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        """`ok`, or `stale` while the model's file cannot be read and the last sound one serves."""
        current()
        return {"status": "stale" if model.stale else "ok"}

    @app.get("/metrics", response_class=Response)
    async def prometheus(request: Request) -> Response:
        """Counts, times and the drift of recent rows, for Prometheus."""
        guard.admit(request)
        scorer = current().scorer
        rows = scorer.recent.frame()
        drift = await run_in_threadpool(measure_drift, scorer.model, rows) if rows.height else None
        return Response(metrics.text(model.stale, drift), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json", include_in_schema=False)
    async def description(request: Request) -> Response:
        guard.admit(request)
        return JSONResponse(openapi.document(app, current().scorer.model, bool(guard.token)))

    return app


def _wants_explanations(request: Request) -> bool:
    asked = request.query_params.get("explain", "false") if request.scope["query_string"] else "0"
    if asked.lower() not in ("", "true", "1", "false", "0"):
        raise DataError(f"explain is true or false, not {asked!r}.")
    return asked.lower() in ("", "true", "1")


async def _refuse(request: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 422)

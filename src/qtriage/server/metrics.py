"""What the server counts, in Prometheus' terms."""

import time
from collections import Counter
from collections.abc import Iterable
from functools import partial

import prometheus_client as prometheus
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qtriage.evaluation.drift import Drift

_COLUMNS_SHOWN = 100
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self._registry = own = prometheus.CollectorRegistry()
        self.requests = prometheus.Counter(
            "qtriage_requests", "Requests answered.", ["path", "status"], registry=own
        )
        self.seconds = prometheus.Histogram(
            "qtriage_request_seconds", "Time to answer.", ["path"], registry=own, buckets=_SECONDS
        )
        self._verdicts = prometheus.Counter(
            "qtriage_verdicts", "Rows that this model has scored.", ["prediction"], registry=own
        )
        self._model = prometheus.Info("qtriage_model", "The model that serves.", registry=own)
        self._stale = prometheus.Gauge(
            "qtriage_model_stale", "1 while the model's file cannot be read.", registry=own
        )
        self._sha256 = ""

    def follow(self, sha256: str) -> None:
        """A new model counts afresh: a class of the old one may have been forgotten."""
        if sha256 != self._sha256:
            self._sha256 = sha256
            self._verdicts.clear()
            self._model.info({"sha256": sha256})

    def count(self, sha256: str, predictions: Iterable[str]) -> None:
        if sha256 == self._sha256:
            for prediction, rows in Counter(predictions).items():
                self._verdicts.labels(prediction).inc(rows)

    def text(self, stale: bool, drift: Drift | None) -> bytes:
        self._stale.set(stale)
        text = prometheus.generate_latest(self._registry)
        return text + prometheus.generate_latest(_drift_gauges(drift)) if drift else text


def _drift_gauges(drift: Drift) -> prometheus.CollectorRegistry:
    """They name columns, and never a value that a client sent."""
    registry = prometheus.CollectorRegistry()
    gauge = partial(prometheus.Gauge, registry=registry)
    gauge("qtriage_drift", "1 if recent rows have drifted from training's.").set(drift.drifted)
    gauge("qtriage_drift_rows", "The recent rows that were compared.").set(drift.compared)
    if drift.strange_share is not None:
        gauge("qtriage_strange_share", "Of those, with a novelty over 0.99.").set(
            drift.strange_share
        )
    indices = gauge("qtriage_drift_index", "Population stability index.", ["part", "name"])
    moved = gauge("qtriage_drifted", "1 if the shift is large and beyond chance.", ["part", "name"])
    unseen = gauge("qtriage_unseen_share", "Of rows, with a value new to the model.", ["name"])
    shown = [s for s in drift.shifts if s.part != "column"]
    shown += [s for s in drift.shifts if s.part == "column"][:_COLUMNS_SHOWN]
    for shift in shown:
        indices.labels(shift.part, shift.name).set(shift.index)
        moved.labels(shift.part, shift.name).set(shift.drifted)
        if shift.unseen:
            unseen.labels(shift.name).set(shift.unseen_share)
    return registry


class Timing:
    """Middleware that counts and times the requests."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 500

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, sending)
        finally:
            # Only our own paths, or a client could add labels without end.
            path = getattr(scope.get("route"), "path", "other")
            self._metrics.requests.labels(path, status).inc()
            self._metrics.seconds.labels(path).observe(time.perf_counter() - began)

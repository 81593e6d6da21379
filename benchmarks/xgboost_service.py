"""The peer of the commands: what a user would write with pandas, XGBoost and FastAPI.

Usage: python xgboost_service.py train MODEL DATA | predict MODEL DATA OUT | serve MODEL
"""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from xgboost import XGBClassifier


def counter(**settings):
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(ngram_range=(1, 2), token_pattern=r"\S+", **settings)


class Pipeline(NamedTuple):
    model: XGBClassifier
    classes: list
    columns: list
    categories: dict
    ngrams: list | None
    """For a table whose one column, `api`, holds calls."""

    @classmethod
    def fit(cls, rows, labels):
        labels, columns, ngrams = pd.Categorical(labels), list(rows), None
        texts = [] if columns == ["api"] else list(rows.select_dtypes(exclude="number"))
        rows = rows.astype(dict.fromkeys(texts, "category")) if texts else rows
        categories = {name: list(rows[name].cat.categories) for name in texts}
        if columns == ["api"]:
            rows = (counts := counter(max_features=3000)).fit_transform(rows["api"])
            ngrams = list(counts.get_feature_names_out())
        model = XGBClassifier(enable_categorical=True).fit(rows, labels.codes)
        return cls(model, list(labels.categories), columns, categories, ngrams)

    @classmethod
    def load(cls, folder):
        (model := XGBClassifier()).load_model(Path(folder) / "trees.ubj")
        return cls(model, *json.loads((Path(folder) / "columns.json").read_text()))

    def save(self, folder):
        self.model.save_model(Path(folder) / "trees.ubj")
        (Path(folder) / "columns.json").write_text(json.dumps(self[1:]))

    @property
    def types(self):
        return {name: pd.CategoricalDtype(values) for name, values in self.categories.items()}

    def shares(self, rows):
        """`rows` have the `types` already."""
        if self.ngrams:
            rows = counter(vocabulary=self.ngrams).transform(rows["api"])
        return self.model.predict_proba(rows)


def train(folder, data):
    rows = pd.read_csv(data)
    labels = rows.pop("label")
    Pipeline.fit(rows, labels).save(folder)


def predict(folder, data, out):
    pipeline = Pipeline.load(folder)
    shares = pipeline.shares(pd.read_csv(data, dtype=pipeline.types, usecols=pipeline.columns))
    shares, classes = shares.round(6), pd.Index(pipeline.classes)
    lines = pd.DataFrame(shares, columns="p_" + classes)
    lines.insert(0, "prediction", classes[shares.argmax(axis=1)])
    lines.insert(1, "confidence", shares.max(axis=1))
    lines.to_csv(out, index=False)


def serve(folder):
    import socket

    import uvicorn
    from fastapi import FastAPI

    pipeline, app = Pipeline.load(folder), FastAPI()
    pipeline.model.set_params(n_jobs=1)  # Threads only slow a single row down.
    types, classes = pipeline.types, pipeline.classes

    def verdicts(rows):
        cells = {name: [row[name] for row in rows] for name in pipeline.columns}
        cells |= {name: pd.Categorical(cells[name], dtype=types[name]) for name in types}
        return [
            {
                "prediction": classes[shares.argmax()],
                "probabilities": dict(zip(classes, shares.tolist(), strict=True)),
            }
            for shares in pipeline.shares(pd.DataFrame(cells))
        ]

    @app.post("/predict")
    async def score(row: dict) -> dict:
        return verdicts([row])[0]

    @app.post("/predict/batch")
    async def score_batch(rows: list[dict]) -> list[dict]:
        return verdicts(rows)

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


if __name__ == "__main__":
    {"train": train, "predict": predict, "serve": serve}[sys.argv[1]](*sys.argv[2:])

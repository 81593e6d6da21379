"""The peer of `predict` and `serve`: what a user would write with pandas, XGBoost and FastAPI.

Usage: python xgboost_service.py predict MODEL DATA OUT | serve MODEL
"""

import json
import sys
from pathlib import Path

import pandas as pd
from xgboost import XGBClassifier


def load(folder):
    model, facts = XGBClassifier(), json.loads((Path(folder) / "columns.json").read_text())
    model.load_model(Path(folder) / "trees.ubj")
    types = {name: pd.CategoricalDtype(values) for name, values in facts["categories"].items()}
    return model, pd.Index(facts["classes"]), types, facts["columns"]


def predict(folder, data, out):
    model, classes, types, columns = load(folder)
    shares = model.predict_proba(pd.read_csv(data, dtype=types, usecols=columns)).round(6)
    lines = pd.DataFrame(shares, columns="p_" + classes)
    lines.insert(0, "prediction", classes[shares.argmax(axis=1)])
    lines.insert(1, "confidence", shares.max(axis=1))
    lines.to_csv(out, index=False)


def serve(folder):
    import socket

    import uvicorn
    from fastapi import FastAPI

    model, classes, types, columns = load(folder)
    model.set_params(n_jobs=1)  # Threads only slow a single row down.
    app = FastAPI()

    @app.post("/predict")
    async def score(row: dict) -> dict:
        cells = {
            name: pd.Categorical([row[name]], dtype=types[name]) if name in types else [row[name]]
            for name in columns
        }
        shares = model.predict_proba(pd.DataFrame(cells))[0]
        probabilities = dict(zip(classes, shares.tolist(), strict=True))
        return {"prediction": classes[shares.argmax()], "probabilities": probabilities}

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


if __name__ == "__main__":
    {"predict": predict, "serve": serve}[sys.argv[1]](*sys.argv[2:])

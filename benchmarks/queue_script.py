"""The peer of `queue`: what a user would write with pandas, XGBoost and a groupby.

Usage: python -m benchmarks.queue_script MODEL CONN_LOG OUT
"""

import sys

import pandas as pd

from benchmarks.xgboost_service import Pipeline

FIELDS = """
    ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes
    conn_state local_orig local_resp missed_bytes history orig_pkts orig_ip_bytes resp_pkts
    resp_ip_bytes tunnel_parents
""".split()
FEATURES = FIELDS[5:-1]
CATEGORIES = "id.resp_p proto service conn_state local_orig local_resp history".split()
ENDS = ["id.orig_h", "id.resp_h", "id.resp_p", "proto"]


def ranked(pipeline, flows):
    """Conversations by their flows' mean probability of being malicious."""
    features = flows[pipeline.columns].astype(pipeline.types)
    flows["score"] = pipeline.shares(features)[:, pipeline.classes.index("Malicious")]
    groups = flows.groupby(ENDS, observed=True, sort=False, dropna=False).agg(
        score=("score", "mean"),
        rows=("score", "size"),
        bytes_sent=("orig_bytes", "sum"),
        bytes_received=("resp_bytes", "sum"),
        first_seen=("ts", "min"),
        last_seen=("ts", "max"),
    )
    return groups.sort_values("score", ascending=False)


def main(folder, log, out):
    pipeline = Pipeline.load(folder)
    flows = pd.read_csv(
        log,
        sep="\t",
        comment="#",
        names=FIELDS,
        usecols=["ts", *ENDS[:2], *pipeline.columns],
        na_values="-",
        dtype=dict.fromkeys(pipeline.categories, "category"),
    )
    ranked(pipeline, flows).head(100_000).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])

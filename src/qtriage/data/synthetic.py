"""Generated network flows with rare attacks, for a first look. No real traffic is involved."""

from typing import NamedTuple

import numpy as np
import polars as pl


class Traffic(NamedTuple):
    """One kind of flow: how common it is, and the medians that its flows scatter around."""

    label: str
    flows: int
    services: tuple[str, ...]
    states: tuple[str, ...]
    seconds: float
    packets: float
    bytes_per_packet: float
    reply_ratio: float
    recent_flows: float


# Each attack has a benign look-alike, so that no class is trivial.
TRAFFIC = (
    Traffic("benign", 9000, ("http", "ssl"), ("SF", "SF", "SF", "RSTO"), 1.5, 14, 120, 9, 6),
    Traffic("benign", 5000, ("dns",), ("SF", "SF", "SF", "S0"), 0.03, 1.5, 70, 2, 12),
    Traffic("benign", 1500, ("ssh", "ssl"), ("SF",), 40, 150, 180, 1.5, 2),
    Traffic("benign", 500, ("http", "ssh", "smb"), ("S0", "REJ"), 0.5, 2, 60, 0.1, 5),
    Traffic("flood", 2600, ("http", "ssl"), ("S0", "RSTO", "SF"), 0.4, 6, 70, 0.5, 150),
    Traffic("scan", 1100, ("http", "ssh", "smb", "dns"), ("S0", "REJ"), 0.02, 1, 50, 0.1, 60),
    Traffic("brute-force", 220, ("ssh",), ("SF", "RSTO"), 4, 22, 90, 1.2, 25),
    Traffic("exfiltration", 80, ("ssl", "dns"), ("SF",), 60, 400, 700, 0.1, 2),
)
_SCATTER = 0.8
_PORTS = {"http": 80, "ssl": 443, "dns": 53, "ssh": 22, "smb": 445}
_FIRST_DAY = 1_709_251_200
"""1 March 2024."""


def synthetic_flows(seed: int = 0) -> pl.DataFrame:
    """20,000 labelled flows. The rows are in class order, so `row` gives the label away."""
    generator = np.random.default_rng(seed)
    return pl.concat(_flows(traffic, generator) for traffic in TRAFFIC).with_row_index("row")


def synthetic_capture(day: int = 0) -> pl.DataFrame:
    """Such flows over one day, with both ends. Each attack is one conversation, at a steady pace.

    The other end of the n-th attack of day d is 203.0.113.(10 d + n).
    """
    generator = np.random.default_rng(day)
    flows = synthetic_flows(seed=100 + day).drop("row", "src_ip")
    is_attack, service = pl.col("label") != "benign", pl.col("service")
    attack = pl.when(is_attack).then(pl.col("label").rle_id())
    server = service.replace_strict({name: 10 * at for at, name in enumerate(_PORTS)}) + pl.col(
        "peer"
    )
    flows = flows.with_columns(
        client=generator.integers(10, 30, flows.height),
        peer=generator.integers(1, 4, flows.height),
        luck=generator.random(flows.height),
        service=pl.when(is_attack).then(service.first().over("label")).otherwise(service),
    )
    steady = ((pl.int_range(pl.len()) + pl.col("luck") / 10) / pl.len()).over("label")
    seconds = _FIRST_DAY + 86_400 * (day + pl.when(is_attack).then(steady).otherwise("luck"))
    ends = flows.select(
        ts=seconds.round(6),
        src_ip=pl.format("192.0.2.{}", (attack + 10).fill_null(pl.col("client"))),
        dst_ip=pl.format("203.0.113.{}", attack + 10 * day).fill_null(
            pl.format("198.51.100.{}", server)
        ),
        dst_port=service.replace_strict(_PORTS),
        proto=pl.when(service == "dns").then(pl.lit("udp")).otherwise(pl.lit("tcp")),
    )
    return ends.hstack(flows.drop("client", "peer", "luck")).sort("ts")


def _flows(traffic: Traffic, generator: np.random.Generator) -> pl.DataFrame:
    def around(median: float) -> pl.Series:
        return pl.Series(generator.lognormal(np.log(median), _SCATTER, traffic.flows))

    packets = around(traffic.packets).ceil()
    sent = packets * around(traffic.bytes_per_packet)
    return pl.DataFrame(
        {
            "src_ip": "192.0.2." + pl.Series(generator.integers(1, 255, traffic.flows)).cast(str),
            "service": generator.choice(traffic.services, traffic.flows),
            "state": generator.choice(traffic.states, traffic.flows),
            "duration": around(traffic.seconds).round(4),
            "packets": packets.cast(pl.Int64),
            "bytes_sent": sent.cast(pl.Int64),
            "bytes_received": (sent * around(traffic.reply_ratio)).cast(pl.Int64),
            "recent_flows": around(traffic.recent_flows).cast(pl.Int64),
            "label": traffic.label,
        }
    )

"""NSL-KDD (Tavallaee et al. 2009): 41 features, the attack's name and a difficulty, no header."""

from dataclasses import replace

import polars as pl

from qtriage.readers.table import Table

FEATURES = """
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root
    num_file_creations num_shells num_access_files num_outbound_cmds is_host_login is_guest_login
    count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate
    diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
""".split()

ATTACKS = {
    "normal": "normal",
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy "
    "warezclient warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
CATEGORIES = {attack: name for name, attacks in ATTACKS.items() for attack in attacks.split()}


GROUPING = "NSL-KDD's category counts httptunnel as u2r and worm as r2l."


def columns(first_row: list[str]) -> list[str] | None:
    """The label and the difficulty may be absent."""
    width = len(first_row) - (first_row[-1] == "" and len(first_row) == 44)
    if width in (41, 42, 43) and first_row[1].strip().lower() in ("tcp", "udp", "icmp"):
        return [*FEATURES, "attack", "difficulty"][:width]
    return None


def describe(table: Table) -> Table | None:
    cells = table.cells
    if not set(FEATURES) <= set(cells.columns):
        return None
    notes = table.notes
    if "attack" in cells.columns and "category" not in cells.columns:
        # KDD Cup 1999, which has the same columns, ends each name with a full stop.
        attack = pl.col("attack").cast(pl.String).str.strip_chars(" .")
        category = attack.str.to_lowercase().replace(CATEGORIES)
        cells = cells.with_columns(attack, category=category)
        strangers = sorted(set(cells["category"].drop_nulls().unique()) - set(ATTACKS))
        notes += (
            GROUPING,
            *(f"{name!r} is no NSL-KDD attack; it is its own category." for name in strangers),
        )
    labels = tuple(n for n in ("category", "attack", "class", "label") if n in cells.columns)
    return replace(
        table,
        cells=cells,
        format="nsl-kdd",
        target=labels[0] if labels else None,
        label_columns=labels,
        excluded={"difficulty": "counts the learners that labelled the row correctly"},
        notes=notes,
    )

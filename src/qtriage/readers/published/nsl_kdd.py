"""NSL-KDD (Tavallaee et al. 2009): 41 features, the attack's name and a difficulty, no header."""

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
""".split()  # noqa: SIM905

ATTACKS = {
    "normal": "normal",
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy "
    "warezclient warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
CATEGORIES = {attack: name for name, attacks in ATTACKS.items() for attack in attacks.split()}


def first(frame: pl.DataFrame) -> Table:
    frame.columns = [*FEATURES, "attack", "difficulty"]
    frame = frame.with_columns(category=pl.col("attack").replace(CATEGORIES))
    return Table(
        frame,
        "nsl-kdd",
        "category",
        ("category", "attack"),
        excluded={"difficulty": "the data set's difficulty score"},
    )

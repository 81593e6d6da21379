"""What the leak guard leaves out of each public table, as published and with only its target."""

import pytest

from qtriage.data.roles import ColumnChoice, assign_roles, infer_columns
from qtriage.readers import ReadOptions, read_table

ZEEK = "ts uid id.orig_h id.orig_p id.resp_h tunnel_parents"
IOT_23 = f"{ZEEK} local_orig local_resp icmp_type icmp_code"
"""The last four have no values."""
WESTERMO = (
    "sAddress rAddress sMACs rMACs sIPs rIPs startDate endDate start end startOffset endOffset"
)
ZEEK_LABELS = "label detailed-label"
WESTERMO_LABELS = "IT_B_Label IT_M_Label NST_B_Label NST_M_Label"
MLRAN_LABELS = "sample_type family_label type_label"

TABLES = [
    # The files, all their label columns, and the other columns that are left out.
    ("andmal-2020/AndMal2020.csv.gz", "Category Family", "Hash"),
    ("catak/reconstructed_first_calls.csv.gz", "class", ""),
    ("cic-ids2017/cic_ids2017_multiclass.csv.gz", "Label", "Fwd_Header_Length.1"),
    ("herrera-silva/annex_a_50_features.csv.gz", "family", ""),
    ("iot-23/conn.log.labeled.gz", ZEEK_LABELS, IOT_23),
    ("iot-23/malware-20-1.conn.log.labeled.gz", ZEEK_LABELS, IOT_23),
    ("iot-23/malware-42-1.conn.log.labeled.gz", ZEEK_LABELS, IOT_23),
    ("iot-23/malware-8-1.conn.log.labeled.gz", ZEEK_LABELS, f"{IOT_23} service"),
    ("kdd99/kddcup.data_10_percent.gz", "category attack", ""),
    ("malbehavd/MalBehavD-V1-dataset.csv.gz", "labels", "sha256"),
    ("malmem-2022/val_raw.csv.gz", "label_L1 label_L2 label_L3", ""),
    ("mlran/MLRan_X_train_RFE.csv.gz", MLRAN_LABELS, "sample_id"),
    ("mlran/MLRan_X_test_RFE.csv.gz", MLRAN_LABELS, "sample_id"),
    ("nsl-kdd/KDDTrain+.txt.gz", "category attack", "difficulty"),
    ("nsl-kdd/KDDTest+.arff.gz", "class", ""),
    ("oliveira/oliveira_labelled.zip", "type malware", "hash"),
    ("riss/RansomwareData.zip", "label family", "id"),
    # In these two, the attacks are the inbound flows: the direction is the label recoded.
    (
        "stratosphere/008-zeek-mixed/conn.log.labeled.gz",
        ZEEK_LABELS,
        f"{ZEEK} local_orig local_resp",
    ),
    ("stratosphere/010-zeek-mixed/conn.log.labeled.gz", ZEEK_LABELS, f"{ZEEK} local_orig"),
    ("stratosphere/sme11-win7/conn.log.labeled.gz", ZEEK_LABELS, ZEEK),
    ("ton-iot/train_test_network.parquet", "type label", "src_ip src_port dst_ip"),
    ("unsw-nb15/UNSW_NB15_testing-set.csv.gz", "attack_cat label", "id"),
    ("westermo/output_bottom.csv.gz", WESTERMO_LABELS, WESTERMO),
    ("westermo/output_left.csv.gz", WESTERMO_LABELS, WESTERMO),
    ("westermo/output_right.csv.gz", WESTERMO_LABELS, WESTERMO),
    ("wsn-ds", "Attack_type", "id"),
    ("zeek/slips-ctu-sme-11.conn.log.labeled", ZEEK_LABELS, ZEEK),
]


@pytest.mark.parametrize(("file", "labels", "others"), TABLES, ids=[table[0] for table in TABLES])
def test_no_sibling_label_is_learnt_and_all_measurements_are(data, file, labels, others):
    published = read_table(data / file)
    for target in labels.split():
        table = assign_roles(published, ReadOptions(target=target), ColumnChoice()).labelled()
        schema = infer_columns(table).schema
        left_out = {name.replace(" ", "_") for name in schema.dropped}
        assert left_out == {*labels.split(), *others.split()} - {target}, target
        assert schema.kinds.keys().isdisjoint(labels.split())

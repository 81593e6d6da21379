import pytest

from qtriage.errors import DataError
from qtriage.readers import ReadOptions, read_table
from qtriage.readers.published import cicflowmeter, nsl_kdd, unsw_nb15


def test_nsl_kdd_gets_names_and_two_targets(read):
    attacks = ["normal", "neptune", "satan", "worm", "httptunnel"]
    table = read("".join(f"0,tcp,http,SF{',0' * 37},{attack},21\n" for attack in attacks))
    assert table.cells.columns[:41] == nsl_kdd.FEATURES
    assert table.cells["category"].to_list() == ["normal", "dos", "probe", "r2l", "u2r"]
    assert (table.target, table.label_columns) == ("category", ("category", "attack"))
    assert list(table.excluded) == ["difficulty"]
    assert "httptunnel as u2r" in table.notes[0]


def test_raw_unsw_has_one_backdoor_class_and_names_normal(read):
    labels = [",0", "Backdoors,1", " Backdoor ,1", ",1"]
    table = read("\ufeff" + "".join(f"10.0.0.1,80,10.0.0.2{',0' * 44},{end}\n" for end in labels))
    assert table.cells.columns == unsw_nb15.RAW_COLUMNS
    assert table.cells[table.target].to_list() == ["Normal", "Backdoor", "Backdoor", None]
    assert (table.label_columns, table.kinds) == (("attack_cat", "label"), {"dsport": "category"})
    assert table.carried == ("srcip", "sport", "dstip", "stime", "ltime")


@pytest.mark.parametrize(
    "dialect",
    [
        {"Total Fwd Packets": " Total Fwd Packets", "Fwd Header Length.1": " Fwd Header Length"},
        {
            "Destination Port": "Dst Port",
            "Total Fwd Packets": "Tot Fwd Pkts",
            "Total Length of Bwd Packets": "TotLen Bwd Pkts",
            "Packet Length Variance": "Pkt Len Var",
            "Fwd Avg Bytes/Bulk": "Fwd Byts/b Avg",
            "Bwd Avg Bulk Rate": "Bwd Blk Rate Avg",
            "Init_Win_bytes_forward": "Init Fwd Win Byts",
            "min_seg_size_forward": "Fwd Seg Size Min",
        },
        {
            "Source IP": "Src IP",
            "Total Fwd Packets": "Total Fwd Packet",
            "Total Backward Packets": "Total Bwd packets",
            "CWE Flag Count": "CWR Flag Count",
            "Avg Fwd Segment Size": "Fwd Segment Size Avg",
            "Init_Win_bytes_forward": "FWD Init Win Bytes",
            "act_data_pkt_fwd": "Fwd Act Data Pkts",
        },
    ],
)
def test_cicflowmeter_dialects_get_the_same_names(read, dialect):
    header = ",".join(dialect.get(name, name) for name in cicflowmeter.NAMES)
    labels = ["NeedManualLabel", "Web Attack \u2013 XSS", "Web Attack \ufffd XSS"]
    zeros = "0," * len(cicflowmeter.NAMES)
    table = read(f"{header}, Label\n" + "".join(f"{zeros}{label}\n" for label in labels))
    assert table.cells.columns == [*cicflowmeter.NAMES, "Label"]
    assert table.cells[table.target].to_list() == [None, "Web Attack - XSS", "Web Attack - XSS"]
    assert (table.carried, list(table.excluded)) == (cicflowmeter.CARRIED, ["Fwd Header Length.1"])


def test_the_python_cicflowmeter_is_another_sensor_also_once_extracted(read, save):
    def table(first, spell):
        names = [*first, *(name for name in cicflowmeter.NAMES if name not in first)]
        return ",".join(map(spell, names)) + "\n" + ",".join("1" * len(names)) + "\n"

    def snake(name):
        return name.lower().replace("bytes/s", "byts_s").replace(" ", "_")

    java = ["Total Fwd Packets", "Flow Bytes/s", "Flow IAT Mean", "Fwd Header Length"]
    python = ["Flow Bytes/s", "Fwd Packets/s", "Total Fwd Packets", "Fwd Header Length"]
    ported = read(table(python, snake))
    assert ported.sensor == read(ported.cells.write_csv()).sensor == cicflowmeter.PYTHON
    assert read(table(sorted(cicflowmeter.NAMES), snake)).sensor == cicflowmeter.PYTHON
    assert read(table(java, str)).sensor == read(table(java, snake)).sensor == cicflowmeter.JAVA
    with pytest.raises(DataError, match="cannot be read together"):
        read_table([save(table(java, str)), save(table(python, snake))])


def test_mlran_keeps_its_first_four_columns_from_the_features(read):
    table = read("sample_id,sample_type,family_label,type_label,5,8\n10001,1,3,2,0,1\n")
    assert [table.id, *table.label_columns] == table.cells.columns[:4]


def test_oliveira_marks_no_label_with_an_underscore(read):
    table = read("hash,t_0,t_1,t_2,malware,type\na,1,2,3,1,_\nb,3,2,1,1,pua\n")
    assert (table.id, table.label_columns) == ("hash", ("type", "malware"))
    assert table.cells["type"].to_list() == [None, "pua"]


def test_riss_is_known_by_its_width(read):
    table = read(f"10001,1,2{',0' * 30_966},1\n", names="1;ID\n30970;STR:a;b\n")
    assert (table.id, table.label_columns, table.cells.width) == ("id", ("label", "family"), 30_970)
    assert table.cells["STR:a;b"].to_list() == [1]


@pytest.mark.parametrize(
    ("path", "shape", "target", "classes"),
    [
        ("nsl-kdd/KDDTrain+.txt.gz", (125_973, 44), "category", 5),
        ("nsl-kdd/KDDTest+.txt.gz", (22_544, 44), "category", 5),
        ("nsl-kdd/KDDTest+.arff.gz", (22_544, 42), "class", 2),
        ("unsw-nb15/UNSW_NB15_testing-set.csv.gz", (82_332, 45), "attack_cat", 10),
        ("cic-ids2017/cic_ids2017_multiclass.csv.gz", (9971, 79), "Label", 10),
        ("cic-ids2017/Friday-DDos-head-benign-only.csv.gz", (9998, 79), "Label", 1),
        ("mlran/MLRan_X_train_RFE.csv.gz", (3905, 487), "sample_type", 2),
        ("herrera-silva/annex_a_50_features.csv.gz", (2000, 51), "family", 3),
        ("riss/RansomwareData.zip", (1524, 30_970), "label", 2),
        ("malbehavd/MalBehavD-V1-dataset.csv.gz", (2570, 3), "labels", 2),
        ("oliveira/oliveira_labelled.zip", (43_876, 4), "type", 12),
        ("catak/reconstructed_first_calls.csv.gz", (7107, 2), "class", 8),
    ],
)
def test_a_public_set_is_read_as_it_lies(data, path, shape, target, classes):
    table = read_table(data / path)
    assert (table.cells.shape, table.target) == (shape, target)
    assert table.cells[target].drop_nulls().n_unique() == classes


def test_catak_is_read_with_its_side_files(data):
    options = ReadOptions(labels=data / "catak/100_types.zip", names=data / "catak/ApiIndex.txt.gz")
    cells = read_table(data / "catak/100_calls.zip", options).cells
    assert cells["label"].value_counts()["count"].to_list() == [101] * 8
    assert cells["api"][0][:2].to_list() == ["ldrloaddll", "ldrgetprocedureaddress"]

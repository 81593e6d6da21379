import hashlib

import pytest

from qtriage.errors import DataError, SettingsError

DATA = "id,n\n007,1\n7,2\n12e3,3\n"


@pytest.mark.parametrize(
    "labels",
    [
        "a\nb\nc\n",
        "label\r\na\r\nb\r\nc\r\n\r\n",
        "id,family\n12e3,c\n7,b\n007,a\n8,d\n",
        "class;year;ID\nc;1;12e3\nb;1;7\na;1;007\n",
        "12e3,c\n7,b\n007,a\n",
        '{"007": "a", "7": "b", "12e3": "c"}',
    ],
)
def test_labels_are_matched_by_line_or_by_id_as_text(read, labels):
    table = read(DATA, labels=labels, id="id")
    assert table.cells[table.target].to_list() == ["a", "b", "c"]


def test_labels_by_line_stay_in_step_across_batches(read, small_blocks):
    numbers = "".join(f"{n}\n" for n in range(200))
    cells = read("n,m\n" + numbers.replace("\n", ",0\n"), labels=numbers).cells
    assert cells["label"].to_list() == cells["n"].to_list()


def test_rows_without_a_label_are_counted(read):
    table = read(DATA, labels="id,label\n7,b\n")
    assert table.cells["label"].to_list() == [None, "b", None]
    assert "has no label for 2 of 3 rows" in table.notes[0]


def test_files_are_labelled_by_name_stem_or_hash(read, save_folder):
    def report(sha256):
        return {"behavior": {}, "target": {"file": {"sha256": sha256}}}

    folder = save_folder({f"{name}.json": report(name * 64) for name in "abc"})
    cells = read(folder, labels=f"sample,label\na.json,x\nb,y\n{'C' * 64},z\n").cells
    assert cells["label"].to_list() == ["x", "y", "z"]


def test_meta_columns_are_carried_in_the_order_of_the_data(read):
    table = read(DATA, meta="ID,n,day\n7,9,tue\n007,9,mon\n", on="id")
    assert table.cells.rows() == [("007", "1", "mon"), ("7", "2", "tue"), ("12e3", "3", None)]
    assert table.carried == ("day",)
    assert "has no row for 1 of 3 rows" in table.notes[0]


@pytest.mark.parametrize(
    "names",
    [
        "A=0\nB=1\n",
        "A,B",
        "A\nB\n",
        "0;A\n1;B\n",
        "name,id\nB,1\nA,0\n",
        '{\n"0": "A",\n"1": "B"\n}',
    ],
)
def test_names_map_call_ids_and_numbered_columns(read, names):
    assert read("0,1,1\n1,0\n", names=names).cells["api"].to_list() == [list("ABB"), list("BA")]
    assert read("api,y\n1 0,x\n", names=names).cells["api"].to_list() == [list("BA")]
    assert read("size,1,0\n5,6,7\n", names=names).cells.columns == ["size", "B", "A"]


def test_an_id_without_a_name_stays_a_token_with_a_note(read):
    table = read("0 5\n5 0\n", names="A=0\n")
    assert table.cells["api"].to_list() == [["A", "5"], ["5", "A"]]
    assert "no name for the call ids 5" in table.notes[0]


@pytest.mark.parametrize(
    "label_map", ["old,new\nE,bad\nl,bad\nX,\n", '{"E": "bad", "L": "bad", "X": null}']
)
def test_a_label_map_merges_and_drops_classes(read, label_map):
    cells = read("n,family\n1,E\n2, L\n3,G\n4,X\n", label_map=label_map).cells
    assert cells["family"].to_list() == ["bad", "bad", "G", None]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": "a\nb\n"}, "has 2 labels for 3 rows"),
        ({"labels": "a\nb\nc\nd\n"}, "has 4 labels for 3 rows"),
        ({"labels": "id,label\n7,a\n7,b\n"}, "'7' has several rows that disagree"),
        ({"labels": "id,label\n8,a\n"}, "none of its ids is in the data"),
        ({"labels": "key,label\n7,a\n"}, "the data has no id"),
        ({"labels": "id,x,z\n7,a,b\n"}, "name its label column with --target"),
        ({"meta": "key,day\n7,mon\n", "on": "key"}, "the data has no column 'key'"),
        ({"meta": "id,day\n7,mon\n"}, "Name a column that both have with --on"),
        ({"names": "A=0\nB=0\n"}, "is not a new number and its name"),
        ({"names": "A=0\n"}, "no call ids or numbered columns"),
        ({"label_map": "{}"}, "the file is empty"),
        ({"labels": "[]"}, "the file is empty"),
        ({"label_map": "a,b\nA,c\n"}, "two new names"),
        ({"label_map": "old,new\na,b,c\n"}, "is not an old label and a new one"),
    ],
)
def test_a_side_file_that_does_not_fit_gets_its_cause(read, options, cause):
    with pytest.raises(DataError, match=cause):
        read(DATA, **options)


def test_on_alone_is_refused(read):
    with pytest.raises(SettingsError, match="--on has no effect"):
        read(DATA, on="id")


@pytest.mark.parametrize(
    "name", ["{0}.json", "VirusShare_{0}.json", "{0}_report.json", "{0}/report.json"]
)
def test_reports_without_a_hash_are_matched_by_the_one_in_their_path(read, save_folder, name):
    report = {"behavior": {"summary": {"read_files": ["C:\\a"]}}}
    folder = save_folder({name.format(letter * 32): report for letter in "ab"})
    side = f"sha256,md5,kind,day\n{'d' * 64},{'b' * 32},y,2\n{'c' * 64},{'A' * 32},x,1\n"
    assert read(folder, labels=side, target="kind").cells["kind"].to_list() == ["x", "y"]
    assert read(folder, meta=side).cells["day"].to_list() == ["1", "2"]


def test_a_table_is_labelled_by_any_of_its_hashes(read):
    data = f"sha256,md5,n\n{'a' * 64},{'c' * 32},1\n{'b' * 64},{'d' * 32},2\n"
    cells = read(data, labels=f"{'d' * 32}\ty\n{'c' * 32}\tx\n").cells
    assert cells["label"].to_list() == ["x", "y"]


@pytest.mark.parametrize("kind", ["md5", "sha1", "sha256", "sha512"])
def test_a_report_is_labelled_by_any_hash_that_it_holds(read, save_folder, kind):
    def hashes(sample):
        names = "md5", "sha1", "sha256", "sha512"
        return {name: hashlib.new(name, sample).hexdigest() for name in names}

    def report(sample):
        return {"behavior": {"summary": {"read_files": ["a"]}}, "target": {"file": hashes(sample)}}

    folder = save_folder({"1.json": report(b"x"), "2.json": report(b"y")})
    cells = read(folder, labels=f"{hashes(b'y')[kind]}\ty\n{hashes(b'x')[kind]}\tx\n").cells
    assert cells["label"].to_list() == ["x", "y"]
    assert set(cells.columns) == {*read(folder).cells.columns, "label"}


def test_an_executable_is_labelled_by_its_md5(read, save_folder, executable):
    content = executable("kernel32.dll", ["Sleep"])
    labels = f"md5,family\n{hashlib.md5(content).hexdigest()},x\n"
    assert read(save_folder({"a.exe": content}), labels=labels).cells["label"].to_list() == ["x"]

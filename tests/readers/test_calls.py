import pytest
from hypothesis import given
from hypothesis import strategies as st

from qtriage.errors import DataError
from qtriage.readers import read_table

CALLS = [["NtOpenFile", "NtClose", "NtClose"], ["Sleep", "NtOpenFile"]]
LAYOUTS = {
    "commas": 'file,api,class\na,"NtOpenFile,NtClose,NtClose",x\nb,"Sleep,NtOpenFile",y\n',
    "spaces": "api,class\nNtOpenFile NtClose  NtClose ,x\nSleep NtOpenFile,y\n",
    "padded columns": "class,t_0,t_1,t_2\nx,NtOpenFile,NtClose,NtClose\ny,Sleep,NtOpenFile,\n",
    "ragged columns": "class,0,1,2,\nx,NtOpenFile,NtClose,NtClose\n \ny,Sleep,NtOpenFile\n",
    "shuffled columns": "t_2,t_0,class,t_1\nNtClose,NtOpenFile,x,NtClose\nNaN,Sleep,y,NtOpenFile\n",
    "lines of spaces": "NtOpenFile NtClose NtClose\r\nSleep NtOpenFile\r\n\r\n",
    "lines of commas": "NtOpenFile,NtClose,NtClose\nSleep,NtOpenFile",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_lists(read, layout):
    table = read(LAYOUTS[layout])
    assert table.cells["api"].to_list() == CALLS
    assert table.kinds == {"api": "calls"}


def test_virussample_needs_no_options(read):
    table = read(LAYOUTS["commas"])
    assert (table.id, table.target) == ("file", "class")


def test_call_ids_are_tokens_and_numbered_features_are_not(read):
    assert read("t_0,t_1,t_2,y\n7,12.0,,a\n").cells["api"].to_list() == [["7", "12"]]
    assert read("0,1,2,y\n7,12,3,a\n").cells.columns == ["0", "1", "2", "y"]
    assert read("t_0,t_1,t_2,y\n0.7,1.2,3,a\n").cells.width == 4


def test_a_folder_for_each_class_labels_its_files(read, save_folder, zipped):
    files = {"x/1.txt": "NtOpenFile\nNtClose\nNtClose\n", "y/1.txt": "Sleep, NtOpenFile", "y/2": ""}
    expected = [("x/1.txt", "x", CALLS[0]), ("y/1.txt", "y", CALLS[1]), ("y/2", "y", [])]
    folder = save_folder(files)
    assert read(folder).cells.rows() == expected
    assert read_table([folder / "x", folder / "y"]).cells.rows() == expected
    assert (
        read(zipped({f"all/{name}": text for name, text in files.items()})).cells.rows() == expected
    )
    assert read(folder / "x/1.txt").cells["api"].to_list() == CALLS[:1]


def test_a_trace_of_a_million_calls_is_ordinary(read):
    trace = " ".join(["NtOpenFile", "NtClose"] * 500_000)
    for content in (f"{trace}\nSleep Sleep\n", f'api,class\n"{trace}",a\nSleep Sleep,b\n'):
        assert read(content).cells["api"].list.len().to_list() == [1_000_000, 2]


def test_an_empty_line_between_traces_keeps_the_labels_in_step(read):
    cells = read("A B\n\nB A\n", labels="x\ny\nz\n").cells
    assert cells.rows() == [(["A", "B"], "x"), ([], "y"), (["B", "A"], "z")]
    with pytest.raises(DataError, match="has 2 labels for 3 rows"):
        read("A B\n\nB A\n", labels="x\nz\n")


NAMES = st.sampled_from(["NtClose", "kernel32.Sleep", "__exception__", "??2@YAPAXI@Z", "17"])


@given(
    traces=st.lists(st.lists(NAMES, min_size=2, max_size=30), min_size=2, max_size=8),
    separator=st.sampled_from([" ", ",", ", ", "\t"]),
    block=st.integers(8, 300),
)
def test_traces_read_back_at_any_block_size(read, traces, separator, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("qtriage.readers.source.HEAD_BYTES", block)
        patch.setattr("qtriage.readers.source.BLOCK_BYTES", block)
        table = read("".join(separator.join(trace) + "\n" for trace in traces), format="traces")
    assert table.cells["api"].to_list() == traces

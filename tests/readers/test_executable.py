import hashlib

from qtriage.readers import PROBLEM


def test_the_imports_are_the_call_list(read, executable):
    image = executable("COMCTL32.dll", ["InitCommonControlsEx", 17, "ImageList_Add"])
    table = read(image)
    assert table.cells["api"].to_list() == [
        ["InitCommonControlsEx", "comctl32#17", "ImageList_Add"]
    ]
    assert table.cells["sha256"].item() == hashlib.sha256(image).hexdigest()
    assert (table.format, table.id, table.carried) == ("pe", "file", ("sha256",))


def test_a_damaged_or_foreign_file_is_named_and_the_batch_goes_on(read, save_folder, executable):
    image = executable("KERNEL32.dll", ["Sleep"])
    files = {"a/cut.exe": image[:100], "a/no-table.exe": image[:520], "a/x.csv": "a,b\n1,2\n"}
    cells = read(save_folder(files | {"b/sound": image})).cells
    assert cells["label"].to_list() == list("aaab")
    assert all(name in problem for name, problem in zip(files, cells[PROBLEM], strict=False))
    assert cells.select("api", PROBLEM).row(-1) == (["Sleep"], None)


def test_a_long_import_table_is_read_whole_or_refused(read, executable, monkeypatch):
    names = [f"Function{number}" for number in range(4500)]
    image = executable("big.dll", names)
    assert read(image).cells["api"].to_list() == [names]
    monkeypatch.setattr("pefile.MAX_IMPORT_SYMBOLS", 100)
    monkeypatch.setattr("qtriage.readers.executable.MOST_IMPORTS", 50)
    assert "more imports than the limit of 50" in read(image).cells[PROBLEM].item()

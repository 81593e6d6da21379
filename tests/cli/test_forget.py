import json
import shutil

import polars as pl
import pytest

SHARDED = "--shards", 3, "--rare-rows", 0, "--set", "steps=12"


@pytest.fixture
def train(qtriage, saved, tmp_path):
    """Train on a frame, and return the bytes of the model file."""

    def run(frame, folder, *options, jobs=1):
        file = saved(frame, f"{folder}.csv")
        qtriage("train", file, "-o", folder, *SHARDED, "--jobs", jobs, *options)
        return (tmp_path / folder / "model.safetensors").read_bytes()

    return run


@pytest.fixture
def current(tmp_path):
    return (tmp_path / "model" / "model.safetensors").read_bytes


@pytest.fixture
def ids(tmp_path):
    def write(*names, encoding="utf-8"):
        (tmp_path / "ids.txt").write_text("".join(f"{name}\r\n" for name in names), encoding)
        return "--ids", "ids.txt"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_forget_then_add_match_training(qtriage, train, current, ids, saved, flows, encoding):
    whole = train(flows, "model")
    result = qtriage("forget", "model", *ids(*flows["id"][:2], "", encoding=encoding))
    assert "Forgot 2 rows." in result.out
    assert current() == train(flows[2:].reverse(), "fresh", jobs=2) != whole
    back = saved(flows[:2].select(reversed(flows.columns)).rename(str.upper), "back.csv")
    assert "--allow-forgotten" in qtriage("add", "model", back, status=3).err
    assert "Added 2 rows." in qtriage("add", "model", back, "--allow-forgotten").out
    assert current() == whole
    assert qtriage("audit", "model", "--json").json()["equal"]


@pytest.fixture
def little_memory(monkeypatch):
    """From the call on, rows come and are stored a few at a time, and none stays in memory."""

    def start():
        monkeypatch.setattr("qtriage.data.spill.HELD_BYTES", 0)
        monkeypatch.setattr("qtriage.data.spill.FRAME_CELLS", 0)
        monkeypatch.setattr("qtriage.data.spill._LEAST_FRAME_ROWS", 120)

    return start


@pytest.mark.parametrize("format", ["csv", "csv without ids", "jsonl", "parquet"])
def test_rows_that_do_not_fit_in_memory_give_the_same_model(
    qtriage, flows, little_memory, tmp_path, format
):
    label = pl.when(pl.row_index() % 97 > 0).then("label")
    rows = pl.concat([flows.with_columns(label), flows[1:200]])
    rows = rows.drop("id") if "without" in format else rows
    files = [tmp_path / f"{number}.{format.split()[0]}" for number in range(6)]
    for number, (file, part) in enumerate(zip(files, rows.iter_slices(200), strict=True)):
        part = part.with_columns(Late=pl.row_index() % 3) if number > 3 else part
        getattr(part, f"write_{file.suffix[1:].replace('jsonl', 'ndjson')}")(file)
    held = qtriage("train", *files, "-o", "held", *SHARDED)
    little_memory()
    spilled = qtriage("train", *files, "-o", "spilled", *SHARDED)
    assert "were counted on" in spilled.err
    assert "Left out 11 rows with no label" in spilled.err
    assert spilled.out.splitlines()[0] == held.out.splitlines()[0]
    models = [(tmp_path / name / "model.safetensors").read_bytes() for name in ("held", "spilled")]
    assert models[0] == models[1]
    assert {file.name for file in tmp_path.iterdir()} == {
        "held",
        "spilled",
        *(f.name for f in files),
    }


def test_a_store_that_does_not_fit_in_memory_forgets_and_is_audited(
    qtriage, train, current, ids, flows, little_memory, tmp_path
):
    fresh = train(flows[1:], "fresh")
    train(flows, "model")
    little_memory()
    qtriage("forget", "model", *ids(flows["id"][0]))
    assert current() == fresh
    assert max(len(pl.read_parquet(part)) for part in tmp_path.glob("model/store/rows-*")) <= 120
    assert qtriage("audit", "model", "--json").json()["passed"]


def test_the_commonest_spelling_of_a_class_follows_the_rows(qtriage, train, current, ids, flows):
    odd = flows[:5].with_columns(label=pl.Series(["Worm", "Worm", "Worm", " worm", "worm"]))
    rows = pl.concat([odd, flows[5:]])
    train(rows, "model")
    assert "'worm' is new" in qtriage("forget", "model", *ids(*odd["id"][:2])).err
    assert current() == train(rows[2:], "fresh")


def test_a_json_key_goes_with_its_last_row(qtriage, current, ids, flows, tmp_path):
    lines = [json.dumps(row) for row in flows.iter_rows(named=True)]
    lone = json.dumps({"zq_secret": ["NtClose"], **dict(reversed(json.loads(lines[0]).items()))})
    for name, rows in (("model", [lone, *lines[1:]]), ("fresh", lines[1:])):
        (tmp_path / "rows.jsonl").write_text("\n".join(rows))
        qtriage("train", "rows.jsonl", "-o", name, *SHARDED)
    before = current()
    qtriage("forget", "model", *ids(flows["id"][0]))
    assert current() == (tmp_path / "fresh" / "model.safetensors").read_bytes()
    files = [file for file in (tmp_path / "model").rglob("*") if file.is_file()]
    assert not any(b"zq_secret" in file.read_bytes() for file in files)
    (tmp_path / "rows.jsonl").write_text(lone)
    qtriage("add", "model", "rows.jsonl", "--allow-forgotten")
    assert current() == before


def test_rows_without_ids_and_then_their_duplicates(qtriage, train, current, ids, saved, flows):
    rows = flows.drop("id")
    train(pl.concat([rows, rows[0].with_columns(label=pl.lit(rows["label"][-1]))]), "model")
    assert "--rows" in qtriage("forget", "model", *ids("7"), status=3).err
    first = "forget", "model", "--rows", saved(rows[0], "first.csv")
    assert "also those of 1 other row" in qtriage(*first).err
    assert "Forgot 1 row." in qtriage(*first, "--duplicates").out
    assert current() == train(rows[1:], "fresh")


def test_a_dry_run_tells_and_a_group_goes_from_one_shard(qtriage, train, current, flows):
    rows = flows.with_columns(customer=pl.format("c{}", pl.row_index() % 10))
    before = train(rows, "model", "--shard-by", "customer")
    planned = qtriage("forget", "model", "--group", "c1", "--dry-run")
    assert "Would forget 100 rows.\nWould retrain 1 shard" in planned.out
    assert current() == before
    assert len(qtriage("forget", "model", "--group", "c1", "--json").json()["retrained"]) == 1
    rest = rows.filter(pl.col("customer") != "c1")
    assert current() == train(rest, "fresh", "--shard-by", "customer")


def test_add_needs_the_options_that_shaped_the_rows(
    qtriage, train, current, flows, saved, tmp_path
):
    (tmp_path / "map.csv").write_text(f"{flows['label'][0]},renamed\n")
    train(flows[1:], "model", "--label-map", "map.csv")
    more = "add", "model", saved(flows[0], "more.csv")
    assert "--label-map" in qtriage(*more, status=2).err
    qtriage(*more, "--label-map", "map.csv")
    assert current() == train(flows, "fresh", "--label-map", "map.csv")


def test_training_over_a_changed_model_needs_replace(qtriage, train, ids, flows, tmp_path):
    train(flows, "model")
    qtriage("forget", "model", *ids(flows["id"][0]))
    plain = "train", "model.csv", "-o", "model", "--set", "steps=12"
    assert "--replace" in qtriage(*plain, status=2).err
    assert "Purged the rows" in qtriage(*plain, "--replace").err
    assert not (tmp_path / "model" / "store").exists()
    assert "--shards 5" in qtriage("forget", "model", *ids("7"), status=4).err


def test_audit_fails_for_another_model_file(qtriage, train, flows, monkeypatch):
    train(flows, "model")
    train(flows[1:], "other")
    shutil.copy("other/model.safetensors", "model")
    assert "is not what its 1,000 stored rows give" in qtriage("audit", "model", status=1).out
    monkeypatch.setattr("qtriage.forgetting.audit.toolchain", lambda: {"jax": "99"})
    assert "equal bytes cannot be expected" in qtriage("audit", "model", status=5).err


def test_the_papers_preset_is_five_disjoint_voting_shards(qtriage, saved, flows):
    qtriage("train", saved(flows), "-o", "model", "--preset", "unlearning-paper", *SHARDED[4:])
    settings = qtriage("inspect", "model", "--json").json()["settings"]
    assert [settings[name] for name in ("shards", "slices", "vote", "rare_rows")] == [
        5,
        1,
        "majority",
        0,
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["train", "flows.csv", "-o", "m", "--slices", 2], 2, "--slices needs --shards"),
        (["train", "flows.csv", "-o", "m", "--shards", 2, "--shard-by", "who"], 3, "'who'"),
        (["forget", "absent"], 2, "--ids, --rows or --group"),
        (["audit", "absent"], 4, "holds no model"),
    ],
)
def test_mistakes_are_named(qtriage, saved, flows, arguments, status, message):
    saved(flows)
    assert message in qtriage(*arguments, status=status).err


def test_a_quick_study_reports_every_part(qtriage, saved, flows, tmp_path):
    result = qtriage("reproduce", "unlearning", saved(flows), "-o", "out", "--quick", "--jobs", 1)
    assert "DDQN, in the paper" in result.out
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert sum(map(sum, results["confusion_ddqn"]["counts"])) == len(flows)
    runs = results["runs"]["DQN"] + results["runs"]["DDQN"]
    assert [run["shards_retrained"] for run in runs] == [1] * 4
    assert all(3 <= run["deleted"] <= 7 and run["f1"] > 0.3 for run in runs)
    assert len(list(tmp_path.glob("out/*.png"))) == 4

import numpy as np
import polars as pl

from qtriage.encoders.hashing import distinct_keys, hash_rows

ROWS = pl.DataFrame(
    {
        "size": pl.Series([1.5, None, 0.0, 1.5], dtype=pl.Float32),
        "proto": ["tcp", None, "udp", "tcp"],
        "api": [["a", "b"], [], ["a"], ["b", "a"]],
    }
)


def test_hashes_never_change():
    assert hash_rows(ROWS).tolist() == [
        14737001803460703390,
        13308208513551108926,
        4236248283592077998,
        8437816080638549826,
    ]


def test_a_rows_hash_ignores_the_other_rows():
    assert [hash_rows(ROWS[at])[0] for at in range(4)] == hash_rows(ROWS).tolist()


def test_equal_rows_get_keys_of_their_own_in_any_order():
    hashes = np.array([5, 9, 5, 5], np.uint64)
    assert len(set(distinct_keys(hashes))) == 4
    assert set(distinct_keys(hashes)) == set(distinct_keys(hashes[::-1].copy()))

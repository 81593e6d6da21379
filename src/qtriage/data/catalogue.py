"""The public data sets: their credit and terms, and the download of those hosted openly."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

from qtriage.errors import DataError, SettingsError
from qtriage.files import replacing

GITHUB = "https://raw.githubusercontent.com"
TIMEOUT_S = 30
LARGEST_BYTES = 1 << 30
Progress = Callable[[int, int | None], None]


@dataclass(frozen=True)
class PublicSet:
    content: str
    credit: str
    terms: str
    source: str
    """Where a person can get it."""
    address: str | None = None
    """The folder of its files, at one commit."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Each file's SHA-256."""


SETS = {
    "nsl-kdd": PublicSet(
        "Network connections in five classes",
        "Tavallaee, Bagheri, Lu and Ghorbani, 2009",
        "May be mirrored, with a citation",
        "github.com/jmnwong/NSL-KDD-Dataset",
        f"{GITHUB}/jmnwong/NSL-KDD-Dataset/9d544d0eb9b87d7e2f43ff65733bdb644631d12f",
        {
            "KDDTrain+.txt": "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
            "KDDTest+.txt": "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
        },
    ),
    "mlran": PublicSet(
        "Ransomware and goodware, 483 behaviours",
        "Onwuegbuche, Olaoluwa, Jurcut and Pasquale, 2025",
        "MIT, by its README",
        "github.com/faithfulco/mlran",
        f"{GITHUB}/faithfulco/mlran/ec2651fd5d791a63dded5d454cef2ec01f1500e3"
        "/6_experiments/FS_MLRan_Datasets",
        {
            "MLRan_X_train_RFE.csv": (
                "8bf6eb3978272127978fcc198f75050c9d3a1adc9955c9bb0dd0f6d9928e5284"
            ),
            "MLRan_X_test_RFE.csv": (
                "b10ed700de1243702b1162f805ef452c52e8719b39f7a751bb1f24df2f9c5b11"
            ),
            "mlran_dataset_metadata.csv": (
                "1cdb3180446d20dd0cc7fb24ae973fed281a37eb020b2191ff7566230035d3de"
            ),
            "RFE_selected_feature_names_dic.json": (
                "83af2d591b6935254574a027d29c304cd1e18113108cfd68cc09a336e8793d10"
            ),
        },
    ),
    "riss": PublicSet(
        "Ransomware and goodware, 30,967 behaviours",
        "Sgandurra, Munoz-Gonzalez, Mohsen and Lupu, 2016",
        "Cite the paper",
        "github.com/rissgrouphub/ransomwaredataset2016",
        f"{GITHUB}/rissgrouphub/ransomwaredataset2016/3df0b156ce8c1add694a0e78a3262fcb2b2d9817",
        {
            "RansomwareData.zip": (
                "494261309fe95215f33a793c388c9848ec6e51ed36abe0c4fe1eff272c27cdb9"
            ),
            "VariableNames.txt": "c7fe0051a38907d8529c12fae52d320c7d5da1a967b538d46daf57734b2623cd",
        },
    ),
    "malbehavd": PublicSet(
        "Call lists of malware and goodware",
        "Maniriho, Mahmood and Chowdhury",
        "MIT",
        "github.com/mpasco/MalbehavD-V1",
        f"{GITHUB}/mpasco/MalbehavD-V1/370b5cf71031c525a2f4e9b83fd37a87778ab6f4",
        {
            "MalBehavD-V1-dataset.csv": (
                "1e39c43a014e9b4ee56766ad6bb367ffe8ec4316eb0be75eb182c3b2d15f6364"
            )
        },
    ),
    "catak": PublicSet(
        "Call traces in eight malware families",
        "Catak and Yazi, 2019",
        "MIT",
        "github.com/ocatak/malware_api_class: mal-api-2019.zip and labels.csv",
    ),
    "virussample": PublicSet(
        "Call lists by malware family",
        "The khas-ccip group",
        "See its repository",
        "github.com/khas-ccip/api_sequences_malware_datasets: VirusSample.csv",
    ),
    "virusshare": PublicSet(
        "Call lists by malware family",
        "The khas-ccip group",
        "See its repository",
        "github.com/khas-ccip/api_sequences_malware_datasets: VirusShare.csv",
    ),
    "oliveira": PublicSet(
        "The first 100 calls of malware and goodware",
        "Oliveira and Sassi, 2019; families by Choa, de Veyra, Escalona and Fortiz",
        "No licence seen",
        "doi.org/10.21227/tqqm-aq14, with a login; the families are in github.com/jm55/THESIS",
    ),
    "herrera-silva": PublicSet(
        "Ransomware and goodware, 50 counts",
        "Herrera-Silva and Hernandez-Alvarez, 2023",
        "No licence seen",
        "github.com/Juan-Herrera-Silva/Paper-SENSORS",
    ),
    "unsw-nb15": PublicSet(
        "Network flows in ten classes",
        "Moustafa and Slay, 2015",
        "Academic use",
        "research.unsw.edu.au/projects/unsw-nb15-dataset, in a browser",
    ),
    "cic-ids2017": PublicSet(
        "CICFlowMeter flows of a week's attacks",
        "Sharafaldin, Lashkari and Ghorbani, 2018",
        "May be mirrored, with a citation",
        "unb.ca/cic/datasets/ids-2017.html, in a browser",
    ),
    "iot-23": PublicSet(
        "Labelled Zeek logs of IoT malware",
        "Garcia, Parmisano and Erquiaga, 2020",
        "CC BY 4.0",
        "stratosphereips.org/datasets-iot23, in a browser",
    ),
}


def find_set(name: str) -> PublicSet:
    if name.lower() not in SETS:
        raise SettingsError(f"There is no data set {name!r}. Choose from {', '.join(SETS)}.")
    return SETS[name.lower()]


def download(public: PublicSet, folder: Path, progress: Progress) -> Iterator[Path]:
    """Yield each file once it is in `folder`, whole and verified. None is ever overwritten."""
    if public.address is None:
        raise DataError(f"qtriage cannot download this set. Get it from {public.source}.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, sha256 in public.files.items():
        path = folder / name
        if not path.exists():
            _fetch(f"{public.address}/{quote(name)}", path, sha256, progress)
        elif hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            raise DataError(f"{path} exists and is not the published file. Move it away first.")
        yield path


def _fetch(address: str, path: Path, sha256: str, progress: Progress) -> None:
    digest = hashlib.sha256()
    with replacing(path) as file:
        for chunk, total in _chunks(address):
            file.write(chunk)
            digest.update(chunk)
            progress(file.tell(), total)
            if file.tell() > LARGEST_BYTES:
                raise DataError(f"{address} is far larger than the published file.")
        if digest.hexdigest() != sha256:
            raise DataError(f"{address} was cut short or has changed: its checksum is wrong.")


def _chunks(address: str) -> Iterator[tuple[bytes, int | None]]:
    try:
        with urlopen(address, timeout=TIMEOUT_S) as response:
            total = response.length
            while chunk := response.read(1 << 16):
                yield chunk, total
    except (OSError, HTTPException) as error:
        raise DataError(f"Cannot download {address}: {error}") from error

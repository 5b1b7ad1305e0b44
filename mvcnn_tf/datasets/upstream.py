"""Finds the benchmarks' original files, or downloads, verifies and caches them."""

import hashlib
import http.client
import os
import shutil
import tarfile
import tempfile
import urllib.request
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import tensorflow_datasets as tfds
from tqdm import tqdm

from mvcnn_runtime.atomic import staged, tidied_by
from mvcnn_runtime.errors import InputError
from mvcnn_tf.cache import cache_dir, writing_cache

_TIMEOUT_SECONDS = 30
_FAILURES = (
    OSError,
    EOFError,
    http.client.HTTPException,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Download:
    """An address that holds one file, or an archive of several.

    Attributes:
        url: The authors' address.
        files: The files' paths under `MVCNN_DATA_DIR`, each with its SHA-256 if that is known.
        sha256: Of the archive, if that is known.
    """

    url: str
    files: dict[str, str | None]
    sha256: str | None = None


DOWNLOADS = [
    Download(
        "https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip",
        {
            "sst/train.txt": "e2f3f41b0b1e6d4dddc0effe3bfc2d27ed8928079aa9a03d652311614fc5feb7",
            "sst/dev.txt": "0e9336aed6e4730e19f58d00a77b3f0297efdb755f7b5e598c98a05e3f97ea40",
            "sst/test.txt": "6e54806dee95cf80cd918e7dfb3f6770f6df24bf826f289a4d1f709e1c8f6761",
        },
    ),
    Download(
        "https://www.cs.cornell.edu/people/pabo/movie-review-data/rotten_imdb.tar.gz",
        {
            "subj/quote.tok.gt9.5000": (
                "73a2dcf8dc3cbcc7f068a70ef9f021c86b2a8e4dac81566b7fd015b3e938f2c5"
            ),
            "subj/plot.tok.gt9.5000": (
                "5ddc9b44dc60d64d651347fcd7bdd489b0c70661e3f768215c16eea36f51204a"
            ),
        },
    ),
    Download(
        "https://cogcomp.seas.upenn.edu/Data/QA/QC/train_5500.label",
        {
            "trec/train_5500.label": (
                "9e4c8bdcaffb96ed61041bd64b564183d52793a8e91d84fc3a8646885f466ec3"
            )
        },
    ),
    Download(
        "https://cogcomp.seas.upenn.edu/Data/QA/QC/TREC_10.label",
        {"trec/TREC_10.label": "033f22c028c2bbba9ca682f68ffe204dc1aa6e1cf35dd6207f2d4ca67f0d0e8e"},
    ),
    Download(
        "https://cs.stanford.edu/people/alecmgo/trainingandtestdata.zip",
        {
            "sentiment140/training.1600000.processed.noemoticon.csv": None,
            "sentiment140/testdata.manual.2009.06.14.csv": None,
        },
        sha256="004a3772c8a7ff9bbfeb875880f47f0679d93fc63e5cf9cff72d54a8a6162e57",
    ),
]


def locate(name: str, *stand_ins: str) -> Path:
    """The file `name`, or the first of `stand_ins` that is there in its place."""
    chosen = os.environ.get("MVCNN_DATA_DIR")
    root = Path(chosen).expanduser() if chosen else cache_dir() / "data"
    for candidate in (name, *stand_ins):
        if (root / candidate).is_file():
            return root / candidate
    download = next(download for download in DOWNLOADS if name in download.files)
    if chosen:
        raise InputError(
            f"MVCNN_DATA_DIR is set, but {root / name} is not there. Put the file from "
            f"{download.url} there, or unset MVCNN_DATA_DIR to have it downloaded."
        )
    try:
        with writing_cache(root):
            _fetch(download, root)
    except _FAILURES as error:
        raise InputError(
            f"Could not download {name} from {download.url}: {error}. Put a copy at "
            f"{root / name}, or set MVCNN_DATA_DIR to a folder that holds {name}."
        ) from error
    return root / name


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fetch(download: Download, root: Path) -> None:
    scratch = tempfile.TemporaryDirectory(dir=root)
    with tidied_by(scratch.cleanup):
        received = Path(scratch.name, PurePosixPath(download.url).name)
        # The downloaders of TFDS and Keras have no timeout, so a silent server would hang them.
        with urllib.request.urlopen(download.url, timeout=_TIMEOUT_SECONDS) as response:
            size = int(response.headers.get("Content-Length", 0)) or None
            with (
                tqdm.wrapattr(response, "read", size, desc=received.name, disable=None) as source,
                received.open("wb") as file,
            ):
                shutil.copyfileobj(source, file)
        _verify(received, download.sha256)
        copies = {name: _unpack(received, PurePosixPath(name).name) for name in download.files}
        for name, copy in copies.items():
            _verify(copy, download.files[name])
        for name, copy in copies.items():
            with staged(root / name) as draft:
                shutil.move(copy, draft)


def _unpack(received: Path, name: str) -> Path:
    """Copies one member out by its base name, so that an archive's paths are never used."""
    if received.name == name:
        return received
    methods = tfds.download.ExtractMethod
    method = methods.ZIP if received.suffix == ".zip" else methods.TAR_GZ
    with received.open("rb") as archive:
        for path, member in tfds.download.iter_archive(archive, method):
            if Path(path).name == name:
                with received.with_name(name).open("wb") as copy:
                    shutil.copyfileobj(member, copy)
                return received.with_name(name)
    raise FileNotFoundError(f"the archive holds no {name}")


def _verify(path: Path, expected: str | None) -> None:
    if expected and (actual := sha256(path)) != expected:
        raise OSError(f"the SHA-256 checksum of {path.name} is {actual}, not {expected}")

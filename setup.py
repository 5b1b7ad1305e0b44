import os
import runpy
from pathlib import Path

from setuptools import find_packages, setup

EXTRAS = {
    "hf": ["huggingface_hub>=1.0", "tokenizers>=0.23"],
    "spacy": ["spacy>=3.7"],
    "teacher": [
        "huggingface_hub>=2.8",
        "sentence-transformers>=6.3",
        "torch>=2.13",
        "transformers>=5.27",
    ],
    "onnx": ["onnxruntime", "tf2onnx>=1.17"],
    "litert": ["ai-edge-litert"],  # to run an export; TensorFlow writes it
    "notebooks": ["ipykernel", "matplotlib", "pandas"],
}
EXTRAS["benchmarks"] = [
    *(package for extra in ("teacher", "spacy", "onnx", "litert") for package in EXTRAS[extra]),
    "cleanlab",
    "fasttext-numpy2",
    "matplotlib",
    "model2vec[distill]",
    "setfit",
]
EXTRAS["test"] = [
    *(package for extra in ("hf", "spacy", "onnx", "litert") for package in EXTRAS[extra]),
    "matplotlib",
    "pandas",
    "hypothesis",
    "import-linter",
    "mypy",
    "openpyxl",
    "tensorboard",
    "pytest",
    "pytest-xdist",
    "ruff",
    "setuptools>=69",
]

# With the light install, in runtime/setup.py.
SHARED = {
    "version": runpy.run_path("mvcnn_runtime/version.py")["VERSION"],
    "license_files": ["LICENSE", "NOTICE"],
    "python_requires": ">=3.11,<3.14",  # gensim has no wheel for 3.14
    "entry_points": {"console_scripts": ["mvcnn = mvcnn_cli.main:main"]},
    "options": {
        "bdist_wheel": {"py_limited_api": "cp311"},  # One wheel serves every later Python.
        # The kernel is written with the vector types of GCC and Clang, which MSVC lacks.
        "build_ext": {"compiler": "mingw32"} if os.name == "nt" else {},
    },
}

if __name__ == "__main__":
    setup(
        **SHARED,
        name="mvcnn-tf",
        license="MIT AND CC-BY-SA-4.0",  # the code, and the weights
        description="Convolutional sentence classifiers for Keras: MVCNN, DCNN and their baselines",
        long_description=Path("README.md").read_text("utf-8"),
        long_description_content_type="text/markdown",
        packages=find_packages(include=["mvcnn_runtime*", "mvcnn_tf*", "mvcnn_cli*", "zoo*"]),
        package_data={
            "zoo": ["weights/*", "py.typed"],
            "mvcnn_runtime": ["py.typed"],
            "mvcnn_runtime.kernel": ["*.c", "*.h"],
            "mvcnn_tf": ["py.typed"],
            "mvcnn_tf.channels": ["weights/*"],
            "mvcnn_tf.evaluation": ["templates/*"],
        },
        install_requires=[
            *Path("runtime/requirements.txt").read_text("utf-8").splitlines(),
            "gensim>=4.4",
            "importlib_resources",  # tensorflow-datasets imports it without declaring it
            "jinja2",
            "keras>=3.16,<4",
            "markupsafe",
            "ml_dtypes",
            "platformdirs",
            "pyarrow>=20",
            "rich",
            "scikit-learn>=1.6",
            "scipy",
            "tensorflow>=2.22,<3",
            "tensorflow-datasets>=4.9.10",
            "tensorflow-serving-api",
            "threadpoolctl",
            "tqdm",
        ],
        extras_require=EXTRAS,
        cffi_modules=["mvcnn_runtime/kernel/building.py:optional_kernel"],
    )

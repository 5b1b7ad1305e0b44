from pathlib import Path

from setuptools import find_packages, setup

EXTRAS = {
    "hf": ["huggingface_hub>=1.0", "safetensors>=0.6", "tokenizers>=0.23"],
    "spacy": ["spacy>=3.7"],
    "teacher": ["torch", "transformers>=5"],
    "onnx": ["onnxruntime", "tf2onnx>=1.17"],
    "litert": ["ai-edge-litert"],  # to run an export; TensorFlow writes it
    "notebooks": ["ipykernel", "matplotlib", "pandas"],
}
EXTRAS["benchmarks"] = [
    *(package for extra in ("teacher", "spacy", "onnx", "litert") for package in EXTRAS[extra]),
    "fasttext-numpy2",
    "matplotlib",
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

setup(
    name="mvcnn-tf",
    version="0.1.0",
    description="Convolutional sentence classifiers for Keras: MVCNN, DCNN and their baselines",
    long_description=Path(__file__).with_name("README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    license_files=["LICENSE", "NOTICE"],
    python_requires=">=3.11,<3.14",  # gensim has no wheel for 3.14
    packages=find_packages(include=["mvcnn_runtime*", "mvcnn_tf*", "mvcnn_cli*", "zoo*"]),
    package_data={
        "zoo": ["weights/*", "py.typed"],
        "mvcnn_runtime": ["py.typed"],
        "mvcnn_tf": ["py.typed"],
        "mvcnn_tf.channels": ["weights/*"],
        "mvcnn_tf.evaluation": ["templates/*"],
    },
    install_requires=[
        "chardet>=7.7",
        "filelock",
        "gensim>=4.4",
        "google-re2",
        "httptools",
        "importlib_resources",  # tensorflow-datasets imports it without declaring it
        "jinja2",
        "keras>=3.16,<4",
        "markupsafe",
        "ml_dtypes",
        "numpy",
        "orjson",
        "platformdirs",
        "pyarrow>=20",
        "python-calamine",
        "rich",
        "scikit-learn>=1.6",
        "scipy",
        "starlette",
        "tensorflow>=2.22,<3",
        "tensorflow-datasets>=4.9.10",
        "tensorflow-serving-api",
        "tqdm",
        "uvicorn",
        "uvloop; sys_platform != 'win32'",
    ],
    extras_require=EXTRAS,
    entry_points={"console_scripts": ["mvcnn = mvcnn_cli.main:main"]},
)

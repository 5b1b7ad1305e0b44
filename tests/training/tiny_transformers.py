"""Real transformers with random weights, small enough to build in a test. They need PyTorch."""

import json

TEXTS = ["my parcel is late again", "refund", "the bill is wrong"]
LONG_TEXT = " ".join(TEXTS * 20)
WIDTH = 8
POSITIONS = 16


def save_bert(folder, kind="BertModel", **options):
    import transformers

    config = transformers.BertConfig(
        vocab_size=_save_tokenizer(folder),
        hidden_size=WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=WIDTH,
        max_position_embeddings=POSITIONS,
        initializer_range=0.5,
        **options,
    )
    return _save_model(folder, kind, config)


def save_t5_encoder(folder):
    import transformers

    sizes = {"d_model": WIDTH, "d_kv": 4, "d_ff": WIDTH, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=_save_tokenizer(folder), **sizes)
    return _save_model(folder, "T5EncoderModel", config)


def pickle_weights(folder):
    import safetensors.torch
    import torch

    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def add_own_code(folder):
    """Makes the config name the folder's code. Returns the file that running it would make."""
    mark = folder.parent / "code was run"
    (folder / "mine.py").write_text(f"open({str(mark)!r}, 'w').close()")
    kinds = ("AutoConfig", "AutoModel", "AutoModelForSequenceClassification")
    # This attention is unknown, so the model loads only if the config has no say in it.
    own = {"auto_map": dict.fromkeys(kinds, "mine.Mine"), "attn_implementation": "mine"}
    change_json(folder / "config.json", **own)
    return mark


def change_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def _save_tokenizer(folder):
    import transformers

    words = sorted({*" ".join(TEXTS).split(), *"abcdef"})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return len(tokens)


def _save_model(folder, kind, config):
    import torch
    import transformers

    torch.manual_seed(0)
    getattr(transformers, kind)(config).save_pretrained(folder)
    return folder

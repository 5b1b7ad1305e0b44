"""Texts that lean on every rule of the tokenizer, for comparing its forms."""

import random

from mvcnn_runtime.normalization import combining_classes, compositions, folds

_PIECES = [
    *"abnNtsw_01 '’\"-.@&;#/\\*=:(`\n\t\x00\x7f\x85\xa0\xad",
    *["n't", "'S", "'re", "'ll", "'ve", "'d", "'m", "''", "``", "-LRB-", "-rcb-", "ooo", "ÉÉé"],
    *["&amp;", "amp;", "&#", "&#x", "00", "39;", "&lt;", "&szlig;", "&#x130;", "&#0;", "&#9;"],
    *["http://", "https://", "www.", "cannot", "gonna", "lemme", "ｗ", "ﬃ", "…", "—", "\u212a"],
    *"İıßẞΣςσάΐᾷᾼΩжЖ好すガｶﾞﾟー🙂👍🏽🇩🇪™©\u200b\u200c\u200d\ufe0f\ufffd\uffff\U000e0067",
    *"\u0301\u0307\u0308\u0323\u0302\u0327\u0345\u0338\u3099\u1100\u1161\u11a8가각ㅋ",
    *"اأـﻻﷲهَّ\u0653\u0654שּׁ\u05b8\u05bc\ufb2cक़क\u093cো\u09c7\u09be\u0cc6\u0cc2\u0cd5",
    *"กมเแาำะ่้ํๆ๑ເກຳខ្ញុံမ္်ြབོ་།\u0f73\u0f71",
]


def odd_texts(count, seed, longest=14):
    chance = random.Random(seed)
    marks = [chr(code) for code in combining_classes()]
    rare = [*map(chr, folds()), *(chr(a) + chr(b) for a, b in compositions()), *marks]

    def text():
        few = [*chance.sample(_PIECES, chance.randint(1, 9)), chance.choice(rare)]
        start = chance.randrange(len(_PIECES))
        few += _PIECES[start : start + chance.randint(0, 12)]  # neighbours are of one script
        return "".join(chance.choices(few, k=chance.randint(0, longest)))

    return [text() for _ in range(count)]

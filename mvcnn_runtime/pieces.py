"""Finds a text's word pieces and phrases in a table that knows them by their hashes.

A word is `START` and its first `LONGEST_WORD` characters. It is cut from the left: each time at
the longest piece of up to `LONGEST_PIECE` characters that the table has, or if there is none, after
one character. A piece's key is the hash of its characters.

A phrase is 2 to `LONGEST_PHRASE` tokens in a row, such as the characters of a Chinese word. Its
key is `joined` of the key so far, which starts as the first token's hash, and the next token's
hash. From each token on, phrases count until one is not in the table. Saved models depend on this.
"""

from collections.abc import Mapping, Sequence

from mvcnn_runtime.hashing import BASE, LONGEST_WORD, PRIME, START, joined

LONGEST_PIECE = 16
LONGEST_PHRASE = 6


def prefix_keys(characters: str) -> list[int]:
    """The hash of the first character, of the first two, and so on."""
    keys = [0]
    for character in characters:
        keys.append((keys[-1] * BASE + ord(character)) % PRIME)
    return keys[1:]


def piece_rows(word: str, rows: Mapping[int, int]) -> list[int]:
    """The rows of a word's pieces. `rows` gives the row of each key."""
    found, rest = [], START + word[:LONGEST_WORD]
    while rest:
        keys = prefix_keys(rest[:LONGEST_PIECE])
        while keys and keys[-1] not in rows:
            keys.pop()
        if keys:
            found.append(rows[keys[-1]])
        rest = rest[len(keys) or 1 :]
    return found


def phrase_rows(hashes: Sequence[int], rows: Mapping[int, int]) -> list[int]:
    """The rows of the phrases of a text, given the hash of each of its tokens."""
    found = []
    for first, key in enumerate(hashes):
        for following in hashes[first + 1 : first + LONGEST_PHRASE]:
            key = joined(key, following)
            if key not in rows:
                break
            found.append(rows[key])
    return found

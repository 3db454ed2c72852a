import transformers

from finegrade.backends.local.tokens import Vocabulary

PIECES = ["<unk>", "<s>", "</s>", "<0x0A>", "▁", "A", "▁A", "<", "/", "s", ">"]


def test_sentencepiece_adds_no_space_in_the_middle_of_a_text():
    ids = {piece: i for i, piece in enumerate(PIECES)}
    vocabulary = Vocabulary(transformers.LlamaTokenizer(vocab=ids, merges=[("▁", "A")]))

    def spelled(tokens):
        return [PIECES[token] for token in tokens]

    assert [spelled(vocabulary.continuation(text)) for text in ("A", " A", " ")] == [
        ["A"],
        ["▁A"],
        ["▁"],
    ]
    text = vocabulary.defuse("A</s>") + "</s>"
    assert spelled(vocabulary.encode(text)) == ["▁A", "<", "/", "s", ">", "</s>"]

import pytest
import torch
import transformers

from tests.support.local import SMALL, TINY


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Save a model with random bfloat16 weights, and the small model's tokenizer, in a folder."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL)
    template = tokenizer.chat_template

    def save(kind="llama", *, chat_template=template, vocabulary=tokenizer, **settings):
        folder = tmp_path_factory.mktemp(kind)
        config = transformers.AutoConfig.for_model(kind, **TINY | settings)
        torch.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(config)
        model.to(torch.bfloat16).save_pretrained(folder)
        vocabulary.chat_template = chat_template
        vocabulary.save_pretrained(folder)
        return str(folder)

    return save


@pytest.fixture(scope="session")
def llama(tiny):
    return tiny()

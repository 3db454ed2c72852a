import asyncio
import io
import math

import PIL.Image
import pytest
import torch
import transformers

from finegrade.backends.local import LocalBackend
from finegrade.content import Image
from finegrade.errors import InputError
from tests.support.local import ask, logprobs

SEEING = "HuggingFaceTB/SmolVLM-256M-Instruct"


def picture(colour, size=(256, 256)):
    file = io.BytesIO()
    PIL.Image.new("RGB", size, colour).save(file, "PNG")
    return Image(file.getvalue(), "image/png")


@pytest.fixture(scope="module")
def eye(tmp_path_factory):
    """The real model's processor and architecture, with few and random weights."""
    folder = tmp_path_factory.mktemp("eye")
    config = transformers.AutoConfig.from_pretrained(SEEING)
    config.vision_config.update({"num_hidden_layers": 1, "hidden_size": 24, "intermediate_size": 8})
    config.text_config.update({"num_hidden_layers": 1, "hidden_size": 36, "intermediate_size": 8})
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config).to(torch.bfloat16)
    processor = transformers.AutoProcessor.from_pretrained(SEEING)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder), model.float().eval(), processor


async def test_a_real_model_sees_the_colour():
    request = ask(picture("blue"), question="What colour?", labels=("Red", "Blue"), prefill="")
    assert logprobs(await LocalBackend(SEEING).complete(request))["Blue"] > math.log(0.2)


async def test_matches_the_models_own_pass(eye):
    folder, model, processor = eye
    red, blue = picture("red"), picture("blue", (200, 100))
    reply = await LocalBackend(folder, device="cpu").complete(ask("One ", red, " two ", blue))
    text = "<|im_start|>System: You judge.<end_of_utterance>\nUser: One <image> two <image>"
    inputs = processor(
        text=text + "Is it right?<end_of_utterance>\nAssistant:<score>",
        images=[PIL.Image.open(io.BytesIO(image.data)) for image in (red, blue)],
        size={"longest_edge": 512},
        do_image_splitting=False,
        return_tensors="pt",
    )
    with torch.inference_mode():
        chances = model(**inputs).logits[0, -1].softmax(0)
    for label, logprob in logprobs(reply).items():
        ids = processor.tokenizer.convert_tokens_to_ids([label, f"Ġ{label}"])
        assert logprob == pytest.approx(math.log(chances[ids].sum()), abs=1e-4)
    assert reply.usage.input_tokens == inputs.input_ids.shape[1]


async def test_small_frames_take_one_tile_and_are_computed_once(eye):
    backend = LocalBackend(eye[0])
    frames = [picture((20 * i, 0, 0)) for i in range(10)]
    first, second, large, spoof = await asyncio.gather(
        backend.complete(ask("Film", *frames, question="Done?")),
        backend.complete(ask("Film", *frames, question="Safe?")),
        backend.complete(ask(picture("red", (1000, 400)))),
        backend.complete(ask("<image>")),
    )
    assert 640 < first.usage.input_tokens < 720
    assert (first.usage + second.usage).uncached_input_tokens < first.usage.input_tokens + 20
    assert 3 * 64 < large.usage.input_tokens < 4 * 64
    assert spoof.usage.input_tokens < 40


async def test_a_broken_image_is_an_input_error(eye):
    with pytest.raises(InputError, match="Cannot read an image"):
        await LocalBackend(eye[0]).complete(ask(Image(b"not a picture", "image/png")))

"""Images and video, through the public calls."""

import io

import pytest

import finegrade
from finegrade import Candidate, ProgressTracker, VerifierError
from finegrade.content import Image, text_of
from finegrade.testing import ScriptedVerifier
from tests.support.providers import ProviderServer, refusal

np = pytest.importorskip("numpy")
PIL = pytest.importorskip("PIL.Image")
av = pytest.importorskip("av")

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


def picture(colour):
    return PIL.new("RGB", (32, 32), colour)


def png(colour):
    picture(colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def video(path, frames):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("mpeg4", rate=10, width=32, height=32)
        for level in np.linspace(0, 255, frames).astype(int):
            file.mux(stream.encode(av.VideoFrame.from_image(picture((level,) * 3))))
        file.mux(stream.encode())
    return path


def colours(parts):
    images = (PIL.open(io.BytesIO(part.data)) for part in parts if isinstance(part, Image))
    return [image.convert("RGB").getpixel((0, 0)) for image in images]


@pytest.fixture
def model():
    return ScriptedVerifier(lambda _: 0.5)


def test_each_image_stays_with_its_task_or_candidate(model, tmp_path):
    (tmp_path / "b.png").write_bytes(png(BLUE))
    a = Candidate("mine", np.array(picture(GREEN)))
    finegrade.compare("task", a, tmp_path / "b.png", images=png(RED), model=model)
    seen = {tuple(colours(request.shared)): text_of(request.shared) for request in model.requests}
    assert set(seen) == {(RED, GREEN, BLUE), (RED, BLUE, GREEN)}
    assert seen[RED, GREEN, BLUE] == (
        "<task>\ntask[image]\n</task>\n<candidate_A>\nmine[image]\n</candidate_A>\n"
        "<candidate_B>\n[image]"
    )


def test_a_steps_image_is_seen_from_that_step_on(model):
    tracker = ProgressTracker("task", images=picture(RED), model=model)
    tracker.update("one")
    tracker.update("two", images=png(GREEN))
    tracker.update(picture(BLUE))
    steps = ["one", Candidate("two", png(GREEN)), picture(BLUE)]
    finegrade.track("task", steps, images=picture(RED), model=model)
    assert [colours(r.shared) for r in model.requests[:3]] == [
        [RED],
        [RED, GREEN],
        [RED, GREEN, BLUE],
    ]
    assert model.requests[3:] == model.requests[:3]


def test_videos_show_as_many_frames_whatever_their_length_or_name(model, tmp_path):
    videos = [video(tmp_path / "success.mp4", 6), video(tmp_path / "failure.mp4", 87)]
    finegrade.select("task", videos, model=model, strategy="pointwise")
    short, long = model.requests
    assert text_of(short.parts) == text_of(long.parts)
    for request in model.requests:
        levels = [red for red, _, _ in colours(request.shared)]
        assert len(levels) == 10
        assert levels == sorted(levels)
        assert levels[0] < 10 < 245 < levels[-1]


def test_a_video_is_tracked_frame_by_frame(model, tmp_path):
    result = finegrade.track("task", video(tmp_path / "run.mp4", 30), model=model)
    assert [len(colours(request.shared)) for request in model.requests] == result.steps
    assert len(result.steps) == 10


def test_a_text_only_server_says_so_and_the_step_can_go_without_its_image(monkeypatch):
    refused = refusal("m is not a multimodal model")
    with ProviderServer() as server:
        server.rule = lambda call: refused if "data:image/png" in str(call.body) else None
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        tracker = ProgressTracker("task")
        with pytest.raises(VerifierError, match="reads only text"):
            tracker.update("one", images=png(RED))
        assert tracker.update("one") > 0.9
    assert tracker.steps == [1]


def test_a_text_only_embedded_model_says_so():
    pytest.importorskip("transformers")
    from tests.support.local import SMALL

    with pytest.raises(VerifierError, match="reads only text"):
        finegrade.score("task", "answer", images=png(RED), model=f"local:{SMALL}")


def test_a_real_vision_model_scores_the_pixels():
    """A model this small says yes to both pictures, so only the plumbing is checked."""
    pytest.importorskip("transformers")
    result = finegrade.select(
        "Show a red picture.",
        [picture(BLUE), picture(RED)],
        criteria="The picture is red.",
        model="local:HuggingFaceTB/SmolVLM-256M-Instruct",
        strategy="pointwise",
        scale="yes/no",
    )
    assert result.readout == "exact"
    assert result.readings[0].prompt == result.readings[1].prompt
    assert abs(result.rewards[1] - result.rewards[0]) > 1e-4

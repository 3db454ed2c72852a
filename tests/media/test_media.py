import base64
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from io import BytesIO

import av
import numpy as np
import PIL.Image
import pytest

from finegrade.errors import InputError
from finegrade.media import is_media, limits, load_images

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)


def saved(picture, kind="PNG", **options):
    file = BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def pixels_of(image):
    return np.asarray(PIL.Image.open(BytesIO(image.data)))


def greys(levels):
    return np.stack([np.full((32, 32, 3), level, np.uint8) for level in levels])


def levels_of(images):
    return [pixels_of(image).mean() for image in images]


def video(path, levels):
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=10, width=32, height=32)
        for frame in greys(levels):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        file.mux(stream.encode())
    return path


@pytest.fixture
def served(tmp_path):
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


def test_every_kind_of_source_gives_the_same_picture(tmp_path, served):
    picture = PIL.Image.fromarray(PIXELS)
    data, path = saved(picture), tmp_path / "a.png"
    path.write_bytes(data)
    uri = "data:image/png;base64," + base64.b64encode(data).decode()
    sources = [path, str(path), f"{served}/a.png", uri, data, saved(picture, "BMP"), picture]
    sources += [PIXELS, PIXELS / 255, PIXELS.transpose(2, 0, 1), *load_images(data)]
    images = load_images(sources)
    assert [image.media_type for image in images] == ["image/png"] * len(sources)
    assert all(np.array_equal(pixels_of(image), PIXELS) for image in images)


@pytest.mark.parametrize(("name", "length"), [("a.mp4", 3), ("a.mp4", 46), ("a.mkv", 28)])
def test_videos_of_any_length_give_ten_frames_from_first_to_last(tmp_path, name, length):
    path = video(tmp_path / name, [20 + 4 * n for n in range(length)])
    wanted = [20 + 4 * round(n * (length - 1) / 9) for n in range(10)]
    assert levels_of(load_images(path)) == pytest.approx(wanted, abs=2.5)
    assert load_images(path.read_bytes()) == load_images(path)


def test_animations_and_stacks_of_frames_are_videos():
    stack = greys(range(0, 250, 50))
    first, *rest = map(PIL.Image.fromarray, stack)
    for source in (stack, saved(first, "GIF", save_all=True, append_images=rest)):
        assert levels_of(load_images(source, frames=3)) == [0, 100, 200]
    assert levels_of(load_images(stack, frames=1)) == [200]


def test_a_photo_is_turned_upright_and_a_clear_background_is_white():
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    (photo,) = load_images(saved(PIL.Image.fromarray(PIXELS), "JPEG", exif=exif))
    assert pixels_of(photo).shape == (8, 6, 3)
    assert levels_of(load_images(saved(PIL.Image.new("RGBA", (2, 2))))) == [255]


def test_sixteen_bit_grey_is_scaled():
    picture = PIL.Image.fromarray(np.full((2, 2), 257 * 100, np.uint16))
    assert levels_of(load_images(saved(picture))) == [100]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("gone.png", "gone.png"),
        (b"", "damaged"),
        (b"not a picture", "damaged"),
        (saved(PIL.Image.fromarray(PIXELS))[:90], "truncated"),
        (PIXELS * 1.0, "floats from 0 to 1"),
        (np.full((2, 2), np.nan), "floats from 0 to 1"),
        (np.zeros(5), "shape"),
        (np.broadcast_to(np.uint8(0), (9000, 9000)), "9000 x 9000"),
        (7, "pass a path"),
    ],
    ids=range(9),
)
def test_bad_input_names_its_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        load_images(source)


def test_an_animation_that_breaks_off_anywhere_loads_or_names_its_cause():
    first, *rest = (PIL.Image.fromarray(PIXELS // n) for n in (1, 2, 3))
    data = saved(first, "GIF", save_all=True, append_images=rest)
    causes = set()
    for end in range(20, len(data), 7):
        try:
            load_images(data[:end], frames=2)
        except InputError as error:
            causes.add(str(error).rpartition(": ")[2])
    assert "it is damaged or unfinished" in causes


def test_limits_hold_for_downloads_and_videos(tmp_path, served, monkeypatch):
    path = video(tmp_path / "a.mp4", [0, 9])
    monkeypatch.setattr(limits, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="32 x 32"):
        load_images(path)
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="over the limit") as caught:
        load_images(f"{served}/a.mp4?signature=private")
    assert "private" not in str(caught.value)


def test_is_media():
    assert [is_media(name) for name in ("a.PNG", "b.mp4", "c.json")] == [True, True, False]


def test_no_images_import_nothing():
    code = (
        "import sys, finegrade.trajectories, finegrade.media as media;"
        "assert media.load_images(None) == ();"
        "assert not {'PIL', 'av', 'numpy', 'tarfile'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

import io

import numpy as np
import pytest
from helpers import assert_shows, encode, pan, quadrants
from PIL import Image
from tfrecord import TFRecordWriter

from cvf.data.layouts import read_layout


def make(root, name):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    return root / name


def splits(root, layout):
    return [
        {source.name: np.stack(list(source.frames())) for source in read_layout(str(root), layout, split)}
        for split in ("train", "test")
    ]


def records(path, videos, key, as_bytes):
    writer = TFRecordWriter(str(path))
    for video in videos:
        writer.write({key.format(index): (as_bytes(frame), "byte") for index, frame in enumerate(video)})
    writer.close()


def test_kth(tmp_path):
    for person in ("20", "21"):
        encode(make(tmp_path, f"boxing/person{person}_boxing_d1_uncomp.avi"), pan(10), "mpeg4")
    (tmp_path / "00sequences.txt").write_bytes(
        b"person20_boxing_d1\t\tframes\t1-3, 6-10\r\nperson21_boxing_d1\t\t*missing*\r\n"
    )
    train, test = splits(tmp_path, "kth")
    (whole,) = test.values()
    np.testing.assert_array_equal(train["person20_boxing_d1_uncomp[0:3]"], whole[:3])
    np.testing.assert_array_equal(train["person20_boxing_d1_uncomp[5:10]"], whole[5:])


def test_ucf101(tmp_path):
    for group in ("01", "08", "99"):
        encode(make(tmp_path, f"UCF-101/Archery/v_Archery_g{group}_c01.avi"), pan(2), "mpeg4")
    make(tmp_path, "ucfTrainTestlist/trainlist01.txt").write_bytes(b"Archery/v_Archery_g08_c01.avi 3\r\n")
    make(tmp_path, "ucfTrainTestlist/testlist01.txt").write_bytes(b"Archery/v_Archery_g01_c01.avi\r\n")
    assert [list(split) for split in splits(tmp_path, "ucf101")] == [
        ["v_Archery_g08_c01.avi"],
        ["v_Archery_g01_c01.avi"],
    ]


def test_h36m(tmp_path):
    for name in ("S1/Videos/Walking 1.54138969.mp4", "S1/Videos/_ALL.54138969.mp4", "S11/Videos/Eating.55011271.mp4"):
        encode(make(tmp_path, name), pan(2))
    assert [list(split) for split in splits(tmp_path, "h36m")] == [
        ["S1 Walking 1.54138969.mp4"],
        ["S11 Eating.55011271.mp4"],
    ]


def test_kitti(tmp_path):
    for camera, seed in (("10/image_2", 0), ("10/image_3", 1), ("11/image_0", 2)):
        for index, frame in enumerate(pan(3, seed=seed)):
            Image.fromarray(frame).save(make(tmp_path, f"dataset/sequences/{camera}/{index:06}.png"))
    train, test = splits(tmp_path, "kitti")
    np.testing.assert_array_equal([*train.values(), *test.values()], [pan(3), pan(3, seed=2)])


def test_bair(tmp_path):
    videos = [pan(30, 64, 64, seed=seed) for seed in range(3)]
    for split, part in (("train", videos[:2]), ("test", videos[2:])):
        path = make(tmp_path, f"softmotion30_44k/{split}/traj_0_to_255.tfrecords")
        records(path, part, "{}/image_aux1/encoded", np.ndarray.tobytes)
    train, test = splits(tmp_path, "bair")
    np.testing.assert_array_equal([*train.values(), *test.values()], videos)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="truncated"):
        splits(tmp_path, "bair")


def test_robotic_pushing(tmp_path):
    def jpeg(frame):
        Image.fromarray(frame).save(file := io.BytesIO(), "JPEG")
        return file.getvalue()

    for name, count in (("train", 11), ("testseen", 3), ("testnovel", 2)):
        path = make(tmp_path, f"push/push_{name}/push_{name}.tfrecord-00000-of-00005")
        records(path, [[quadrants()] * count], "move/{}/image/encoded", jpeg)
    train, test = splits(tmp_path, "push")
    assert [len(video) for video in (*train.values(), *test.values())] == [11, 2, 3]
    assert_shows(next(iter(train.values()))[-1], quadrants())


def test_the_expected_layout_is_named(tmp_path):
    with pytest.raises(ValueError, match="S1/Videos"):
        read_layout(str(tmp_path), "h36m", "train")


def test_kittis_colour_and_grey_downloads_count_once(tmp_path):
    for download, camera, seed in (("colour", "image_2", 0), ("grey", "image_0", 1)):
        for index, frame in enumerate(pan(3, seed=seed)):
            Image.fromarray(frame).save(make(tmp_path, f"{download}/dataset/sequences/00/{camera}/{index:06}.png"))
    (source,) = read_layout(str(tmp_path), "kitti", "train")
    np.testing.assert_array_equal(list(source.frames()), pan(3))


def test_linked_folders_are_followed(tmp_path):
    encode(make(tmp_path, "disk/boxing/person01_boxing_d1_uncomp.avi"), pan(2), "mpeg4")
    make(tmp_path, "kth/boxing").symlink_to(tmp_path / "disk/boxing")
    assert len(read_layout(str(tmp_path / "kth"), "kth", "train")) == 1

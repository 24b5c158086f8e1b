import cv2
import numpy as np
import pytest
import yaml

from robocal_ros.errors import FileError
from robocal_ros.files.foreign_cameras import UnsizedCamera, read_cameras

MATRIX = np.array([[500.0, 0, 320], [0, 501, 240], [0, 0, 1]])
TERMS = np.array([[-0.2, 0.1, 0.001, 0.002, 0.03]])


def opencv_file(path, **entries):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in entries.items():
        storage.write(key, value)
    storage.release()
    return path


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_opencv_files_are_read_whatever_their_keys(tmp_path, suffix):
    entries = {
        "R": np.eye(3),
        "board_width": 9,
        "image_height": 480,
        "image_width": 640,
        "mtx": MATRIX,
        "dist": TERMS.T,
    }
    (camera,) = read_cameras(opencv_file(tmp_path / f"c{suffix}", **entries))
    assert camera.size == (640, 480)
    np.testing.assert_array_equal(camera.lens.matrix, MATRIX)
    np.testing.assert_array_equal(camera.lens.distortion[:5], TERMS[0])


def test_what_an_opencv_file_leaves_open_is_not_guessed(tmp_path):
    path = tmp_path / "c.yml"
    assert isinstance(read_cameras(opencv_file(path, K=MATRIX, D=TERMS))[0], UnsizedCamera)
    assert read_cameras(opencv_file(path, K=MATRIX, D=TERMS[:, :4], fisheye_model=1))[0].lens.fisheye
    for entries, cause in (
        ({"D": TERMS[:, :4]}, "fisheye_model"),
        ({"D": np.ones((1, 12))}, "thin-prism"),
        ({}, "distortion"),
    ):
        with pytest.raises(FileError, match=cause):
            read_cameras(opencv_file(path, K=MATRIX, **entries))
    path.write_text(path.read_text()[:-20])
    with pytest.raises(FileError, match="OpenCV cannot read"):
        read_cameras(path)


def test_a_size_that_is_badly_typed_is_not_replaced_by_the_images(tmp_path):
    path = opencv_file(tmp_path / "c.yml", image_width=640, image_height=480, K=MATRIX, D=TERMS)
    text = path.read_text()
    path.write_text(text.replace("image_width:", "image_width\N{NO-BREAK SPACE}:"), "utf-8")
    assert read_cameras(path, (320, 240))[0].size == (640, 480)
    path.write_text(text.replace("640", '"640"'))
    with pytest.raises(FileError, match="plain numbers"):
        read_cameras(path, (320, 240))


def test_a_fault_in_an_opencv_file_is_named_by_its_line(tmp_path):
    (tmp_path / "c.yml").write_text("%YAML:1.0\n---\nK: !!opencv-matrix\n\trows: 3\n")
    with pytest.raises(FileError, match=r"\(line 4: Tabs"):
        read_cameras(tmp_path / "c.yml")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_text_file_of_the_ros_calibrator_is_read(tmp_path, newline):
    def camera(name, terms):
        return (
            f"# oST version 5.0 parameters\n\n[image]\n\nwidth\n640\n\nheight\n480\n\n[{name}]\n\n"
            f"camera matrix\n500.0 0 320 \n0 501 240\n0 0 1\n\ndistortion\n{terms}\n\n"
            "rectification\n1 0 0\n0 1 0\n0 0 1\n\nprojection\n500 0 320 -50\n0 500 240 0\n0 0 1 0\n"
        )

    text = camera("stereo/left", "-0.2 0.1 1e-03 0.002 0.03") + camera("stereo/right", "0 0 0 0 0 0.5 0 0")
    (tmp_path / "ost.txt").write_bytes(text.replace("\n", newline).encode())
    left, right = read_cameras(tmp_path / "ost.txt")
    assert (left.camera_name, left.size, right.distortion_model) == ("stereo/left", (640, 480), "rational_polynomial")
    np.testing.assert_array_equal(left.lens.matrix, MATRIX)
    np.testing.assert_array_equal(left.lens.distortion[:5], TERMS[0])
    assert (right.projection_matrix.cols, right.projection_matrix.data[3]) == (4, -50)
    (tmp_path / "ost.txt").write_text(camera("fisheye", "0.1 0 0 0"))
    with pytest.raises(FileError, match="plumb_bob or equidistant"):
        read_cameras(tmp_path / "ost.txt")


def test_a_kalibr_chain_places_each_camera(tmp_path):
    camera = {
        "camera_model": "pinhole",
        "intrinsics": [500, 501, 320, 240],
        "distortion_model": "radtan",
        "distortion_coeffs": TERMS[0, :4].tolist(),
        "resolution": [640, 480],
    }
    step = {"T_cn_cnm1": [[0, 1, 0, -0.1], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]}
    (tmp_path / "chain.yaml").write_text(yaml.safe_dump({"cam0": camera, "cam1": camera | step, "cam2": camera | step}))
    positions = [each.pose.position for each in read_cameras(tmp_path / "chain.yaml")]
    np.testing.assert_allclose(positions, [(0, 0, 0), (0, 0.1, 0), (-0.1, 0.1, 0)], atol=1e-12)
    (tmp_path / "chain.yaml").write_text(yaml.safe_dump({"cam0": camera | {"camera_model": "omni"}}))
    with pytest.raises(FileError, match=r"cam0.*camera_model"):
        read_cameras(tmp_path / "chain.yaml")
    for changes, cause in (({"distortion_coeffs": []}, "4 numbers"), ({"T_cn_cnm1": [[1] * 4] * 4}, "rotation")):
        (tmp_path / "chain.yaml").write_text(yaml.safe_dump({"cam0": camera, "cam1": camera | changes}))
        with pytest.raises(FileError, match=f"cam1.*{cause}"):
            read_cameras(tmp_path / "chain.yaml")


@pytest.mark.parametrize("key", ["T_imu_cam", "T_cam_imu"])
@pytest.mark.parametrize("as_opencv_matrix", [False, True])
def test_a_chain_of_openvins_places_its_cameras_by_the_imu(tmp_path, key, as_opencv_matrix):
    text = "%YAML:1.0 # OpenCV needs this line\n\n"
    for number, y in enumerate((0.02, 0.13)):
        imu_from_camera = np.array([[0, -1, 0, 0.5], [1, 0, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]])
        matrix = imu_from_camera if key == "T_imu_cam" else np.linalg.inv(imu_from_camera)
        tagged = f"!!opencv-matrix\n    rows: 4\n    cols: 4\n    dt: d\n    data: {matrix.ravel().tolist()}"
        text += (
            f"cam{number}:\n  {key}: {tagged if as_opencv_matrix else matrix.tolist()}\n  camera_model: pinhole\n"
            "  distortion_coeffs: [-0.2,0.1,1e-03,0.002]\n  distortion_model: radtan\n"
            "  intrinsics: [500, 501, 320, 240] #fu, fv, cu, cv\n  resolution: [640, 480]\n"
        )
    (tmp_path / "chain.yaml").write_text(text)
    _, second = read_cameras(tmp_path / "chain.yaml")
    np.testing.assert_array_equal(second.lens.matrix, MATRIX)
    np.testing.assert_allclose(second.pose.frame_from_camera, np.c_[np.eye(3), [0.11, 0, 0]], atol=1e-12)


def test_a_camera_beyond_a_gap_in_a_kalibr_chain_has_no_pose(tmp_path):
    camera = {"camera_model": "pinhole", "intrinsics": [5, 5, 3, 2], "distortion_model": "none", "resolution": [6, 4]}
    chain = {"cam0": camera, "cam1": camera, "cam2": camera | {"T_cn_cnm1": np.eye(4).tolist()}}
    (tmp_path / "chain.yaml").write_text(yaml.safe_dump(chain))
    assert [each.pose is None for each in read_cameras(tmp_path / "chain.yaml")] == [False, True, True]


def vins_file(path, model, **sections):
    text = f"%YAML:1.0\n\nmodel_type: {model}\nimage_width: 640\nimage_height: 480\n"
    for section, entries in sections.items():
        text += f"{section}_parameters:\n" + "".join(f"   {key}: {value}\n" for key, value in entries.items())
    path.write_text(
        text + "extrinsicTranslation: !!opencv-matrix\n   rows: 3\n   cols: 1\n   dt: d\n   data: [0,0,1]\n"
    )
    return path


def test_the_files_of_vins_are_read(tmp_path):
    path, terms = tmp_path / "cam0.yaml", TERMS[0, :4].tolist()
    pinhole = {"fx": 500, "fy": 501, "cx": 320, "cy": 240}
    radial = dict(zip(("k1", "k2", "p1", "p2"), terms, strict=True))
    fisheye = dict(zip(("k2", "k3", "k4", "k5", "mu", "mv", "u0", "v0"), [*terms, *pinhole.values()], strict=True))
    cameras = [
        *read_cameras(vins_file(path, "PINHOLE", distortion=radial, projection=pinhole)),
        *read_cameras(vins_file(path, "KANNALA_BRANDT  # fisheye", projection=fisheye)),
    ]
    assert [camera.distortion_model for camera in cameras] == ["plumb_bob", "equidistant"]
    for camera in cameras:
        assert (camera.size, camera.lens.distortion.tolist()) == ((640, 480), [*terms, 0, 0, 0, 0])
        np.testing.assert_array_equal(camera.lens.matrix, MATRIX)
    for model, cause in (("MEI", "only PINHOLE and KANNALA_BRANDT"), ("PINHOLE", "'k1' is missing")):
        with pytest.raises(FileError, match=cause):
            read_cameras(vins_file(path, model, projection=pinhole))
    path.write_text('%YAML:1.0\ncam0_calib: "cam0.yaml"\n')
    with pytest.raises(FileError, match="give the file that its 'cam0_calib' names"):
        read_cameras(path)


def test_real_files(data):
    found = {path.stem: read_cameras(path, (640, 480)) for path in (data / "camera" / "files").iterdir()}
    assert [camera.distortion_model for camera in found["kalibr_stereo_euroc"]] == ["equidistant"] * 2
    assert [camera.distortion_model for camera in found["opencv_intrinsic"]] == ["rational_polynomial"] * 2
    assert found["ros_stereo_right"][0].projection_matrix.data[3] == -24.11787

"""The cameras' ids."""

from robocal_ros.overhead.tracking.camera_registry import CameraRegistry, DetectionsInfo


def test_a_cameras_id_is_given_or_in_its_name_or_the_lowest_free():
    registry = CameraRegistry()
    registry.set_info("/cam1/detections", DetectionsInfo(camera_id=4_000_000_000))
    names = ("/hall2/a/detections", "field"), ("/cam1/detections", ""), ("/hall2/cam17/detections", ""), ("/d", "cam0")
    assert [camera.camera_id for camera in [registry.add_frame(*name, 0) for name in names]] == [
        1,
        4_000_000_000,
        17,
        0,
    ]


def test_two_cameras_with_one_id_clash_only_while_both_run():
    registry = CameraRegistry()
    registry.add_frame("/a/cam3/detections", "field", 0)
    second = registry.add_frame("/b/cam3/detections", "field", 1)
    assert not registry.id_owner(second, 1)
    first = registry.add_frame("/a/cam3/detections", "field", 1.1)
    assert (registry.id_owner(second, 1.2), registry.id_owner(first, 1.2)) == (first, None)
    assert "/a/cam3/detections and /b/cam3/detections are both camera 3" in next(registry.clashes(1.2))
    assert not registry.id_owner(second, 4)

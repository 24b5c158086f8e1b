"""A robot's id, by a vote of its readings, and the one candidate that is reported for each id."""

from robocal_ros.kernels import leaf_kernel
from robocal_ros.overhead.tracking.pool import FREE, REPORTED, ROBOT_SLOTS, TENTATIVE, TrackPool, is_hidden

_MIN_VOTES = 3  # Readings of one id before a robot is reported. They also give it a velocity.
_MAX_MISREAD_TIME = 2.0  # Seconds for which a robot that has long been read as one id keeps it when it is misread.
_MOVED_AFTER = 0.1  # Seconds that a robot must be missing before its id goes to one that has appeared since.
_REPLACED_AFTER = 0.4  # The same for one that was in view beside it, and so is more likely to be another robot.
_DUPLICATE_AFTER = 0.5  # Seconds for which two robots must show one id before the user is told.


@leaf_kernel
def vote_on_id(pool: TrackPool, slot: int, camera: int, time: float, label: int) -> None:
    """Count one reading of a robot's label. The robot takes another label when its own has no votes left."""
    robot = pool.candidates[slot]
    reported = robot["status"] == REPORTED
    if label == robot["label"]:
        max_votes = max(int(_MAX_MISREAD_TIME / pool.cameras[camera]["period"]), _MIN_VOTES)
        robot["votes"] = min(robot["votes"] + 1, max_votes)
        return
    if label == robot["other_label"] or not reported:  # Misreadings that keep changing do not harm a reported robot.
        robot["votes"] = max(robot["votes"] - 1, 0)
    robot["other_label"] = label
    if robot["votes"] > 0:
        return
    owner = _reported_slot(pool, label)
    other = pool.candidates[owner]
    if not reported or owner < 0 or other["votes"] == 0 or is_hidden(other, pool.cameras, time):
        robot["label"] = label
        robot["votes"] = _MIN_VOTES if reported else 1
        robot["status"] = TENTATIVE


@leaf_kernel
def choose_robots(pool: TrackPool, time: float) -> None:
    """Report each tentative robot that has enough votes, unless a robot that is still seen has its label."""
    for slot in range(ROBOT_SLOTS):
        robot = pool.candidates[slot]
        robot["duplicate_of"] = -1
        if robot["status"] != TENTATIVE or robot["votes"] < _MIN_VOTES or robot["missed"]:
            continue
        owner = _reported_slot(pool, robot["label"])
        other = pool.candidates[owner]
        patience = _MOVED_AFTER if other["last_seen"] < robot["first_seen"] else _REPLACED_AFTER
        if owner < 0:
            robot["status"] = REPORTED
        elif robot["last_seen"] - other["last_seen"] > patience:
            robot["status"], other["status"] = REPORTED, FREE
        elif time - robot["first_seen"] > _DUPLICATE_AFTER:
            robot["duplicate_of"] = owner


@leaf_kernel
def _reported_slot(pool: TrackPool, label: int) -> int:
    """The slot of the reported robot with this label, or -1."""
    for slot in range(ROBOT_SLOTS):
        if pool.candidates[slot]["status"] == REPORTED and pool.candidates[slot]["label"] == label:
            return slot
    return -1

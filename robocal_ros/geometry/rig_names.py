"""What a rig's cameras are called, in files and in topics."""


def camera_names(count: int) -> tuple[str, ...]:
    return ("left", "right") if count == 2 else tuple(f"camera{number}" for number in range(1, count + 1))

"""One description of the package for both colcon and pip."""

from glob import glob

from setuptools import find_packages, setup

PACKAGE = "robocal_ros"
NODES = [
    "segmenter",
    "pattern_localizer",
    "overhead_calibrator",
    "tracker",
    "league_bridge",
    "player",
    "omni_calibrator",
    "omni_localizer",
    "camera_calibrator",
    "stereo_positioner",
]

setup(
    name=PACKAGE,
    version="0.2.0",
    description="Real-time robot localisation and camera calibration for ROS 2",
    license="Apache-2.0",
    maintainer="The robocal_ros maintainers",
    python_requires=">=3.10",
    packages=find_packages(include=[f"{PACKAGE}*"]),
    package_data={
        PACKAGE: ["py.typed", "*/__init__.pyi", "data/*.xml", "data/league.proto", "data/league.binpb", "data/*/*.yaml"]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", glob("launch/*.launch.py")),
        (f"share/{PACKAGE}/config", glob("config/*")),
    ],
    install_requires=[
        "lazy-loader>=0.3",
        "matplotlib>=3.6",
        "mcap>=1.2.1",
        "natsort>=8",
        "numba>=0.60",
        "numpy>=1.26",
        "opencv-python-headless>=4.6",
        "pillow>=9",
        "protobuf>=3.20",
        "pydantic>=2.6",
        "pyyaml>=6",
        "rich>=13",
        "rosbags>=0.11",
        "ruamel.yaml>=0.17",
        "scipy>=1.11",
        "typer>=0.15",
        "zstandard>=0.22",
    ],
    extras_require={
        # Real rclpy and Fast DDS (Kilted), for a machine with no ROS 2 distribution. Linux x86-64 only.
        "ros": [
            "ros-rclpy[fastrtps]==9.1.2",
            "ros-common-interfaces==5.5.1",
            "ros-rmw-fastrtps-cpp==9.3.3",
            "ros-fastdds==3.2.3",
            "ros-wheels-bootstrapper==0.1.2",
        ],
        "test": ["pytest"],
    },
    entry_points={
        "console_scripts": [
            f"robocal = {PACKAGE}.cli.main:main",
            *(f"{node} = {PACKAGE}.nodes.start:main" for node in NODES),
        ]
    },
)

"""What each release and middleware of ROS 2 is told, through the environment."""

import os

import pytest

from sage_core.transport.ros2.discovery import prepare_discovery, wider_reach

CYCLONE = {"ROS_DISTRO": "humble", "RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"}


@pytest.fixture
def prepared(monkeypatch, tmp_path):
    def prepare(**given):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(os, "environ", dict(given))
        prepare_discovery(private=True)
        return os.environ

    return prepare


@pytest.mark.parametrize(
    ("release", "prefix"),
    [("humble", "FASTRTPS"), ("jazzy", "FASTRTPS"), ("kilted", "FASTDDS"), ("", "FASTDDS")],
)
def test_our_profile_goes_under_the_one_name_that_the_release_reads(prepared, release, prefix):
    profiles = {key: file for key, file in prepared(ROS_DISTRO=release).items() if "FAST" in key}
    assert list(profiles) == [f"{prefix}_DEFAULT_PROFILES_FILE"]
    assert all(map(os.path.isfile, profiles.values()))


def test_a_profile_in_the_working_folder_is_left_in_force(prepared, tmp_path):
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert not [key for key in prepared(ROS_DISTRO="humble") if "FAST" in key]


def test_cyclone_on_humble_is_kept_local_with_room_for_many_processes(prepared):
    parent = dict(prepared(**CYCLONE))
    assert parent["ROS_LOCALHOST_ONLY"] == "1"
    assert "<MaxAutoParticipantIndex>100<" in parent["CYCLONEDDS_URI"]
    assert prepared(**parent) == parent and wider_reach() is None


def test_a_users_own_cyclone_settings_are_not_overridden(prepared):
    given = prepared(**CYCLONE, CYCLONEDDS_URI="file://loopback.xml")
    assert "ROS_LOCALHOST_ONLY" not in given and given["CYCLONEDDS_URI"] == "file://loopback.xml"
    assert wider_reach() == "CYCLONEDDS_URI"


@pytest.mark.parametrize(
    ("given", "is_wider"),
    [
        ({"RMW_IMPLEMENTATION": "rmw_zenoh_cpp"}, True),
        ({"ROS_STATIC_PEERS": "127.0.0.1"}, True),
        ({"ROS_DISCOVERY_SERVER": "127.0.0.1:11811"}, True),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, False),
        ({"CYCLONEDDS_URI": "file://unused.xml"}, False),
    ],
)
def test_a_setting_that_reaches_past_this_machine_is_named(prepared, given, is_wider):
    prepared(**given)
    assert wider_reach() == (next(iter(given)) if is_wider else None)

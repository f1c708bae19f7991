import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from rehit.steps import StoreError
from rehit.store.secret import load_secret


def test_secret_is_private_lasting_and_its_folders_own(tmp_path):
    secret = load_secret(tmp_path / "new" / "a")
    assert secret == load_secret(tmp_path / "new" / "a") != load_secret(tmp_path / "b")
    assert stat.S_IMODE((tmp_path / "b" / "secret").stat().st_mode) == 0o600


def test_racing_creators_agree_and_leave_no_drafts(tmp_path):
    with ThreadPoolExecutor(16) as pool:
        assert len(set(pool.map(load_secret, [tmp_path] * 16))) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["secret"]


def test_damaged_secret_is_named_and_not_replaced(tmp_path):
    (tmp_path / "secret").write_bytes(b"short")
    with pytest.raises(StoreError, match="secret is damaged"):
        load_secret(tmp_path)
    assert (tmp_path / "secret").read_bytes() == b"short"


def test_file_in_place_of_the_folder_is_a_store_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="cannot use"):
        load_secret(tmp_path / "file")

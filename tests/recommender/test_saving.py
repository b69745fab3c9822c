import errno
import io
import json
import os
import pickle
import resource
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from bandwood import BandwoodError, Recommender
from bandwood.policies import POLICIES
from bandwood.storage import model_file
from tests.recommender import format_samples, resume
from tests.recommender.shops import Clock, products, serve, trained, visitors

ROOT = Path(__file__).parents[2]


@pytest.fixture
def shop():
    return trained("uniform", events=50)


@pytest.fixture
def path(shop, tmp_path):
    shop.save(tmp_path / "shop.bandwood")
    return tmp_path / "shop.bandwood"


def with_member(content, name, replacement):
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed, "w") as new:
        for member in old.namelist():
            new.writestr(member, replacement if member == name else old.read(member))
    return changed.getvalue()


def test_new_processes_go_on_exactly_whatever_their_hash_seed(tmp_path):
    expected = {}
    for policy in POLICIES:
        shop = resume.first_half(policy)
        shop.save(tmp_path / policy)
        expected[policy] = json.loads(json.dumps(resume.second_half(shop)))
    for hash_seed in "1", "2":
        command = [sys.executable, "-m", "tests.recommender.resume", tmp_path]
        output = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": hash_seed})
        assert json.loads(output) == {"resumed": expected, "afresh": expected}


def test_open_decisions_keep_their_rewards_and_the_rest_of_their_wait(tmp_path):
    shop = Recommender(products(5), policy="uniform", clock=Clock())
    closed, waiting = shop.recommend(), shop.recommend(k=2)
    shop.finish(closed.id)
    shop.reward(waiting.id, waiting.items[0])
    shop.clock.now += 500
    shop.save(tmp_path / "model")
    shop = Recommender.load(tmp_path / "model", clock=Clock(1e6))
    shop.clock.now += 99
    assert [shop.reward(waiting.id, item) for item in waiting.items] == ["duplicate", "recorded"]
    assert shop.reward(closed.id, closed.items[0]) == "late"
    shop.clock.now += 1
    assert (shop.pending, shop.events_learned) == (0, 3)


def test_ids_titles_notes_and_settings_come_back_unchanged(tmp_path):
    ids = ["7", "007", "7.0", "1e3", "NA", "null", "9007199254740993", "a/b", "Käse"]
    titles = ["16:9", "<script>", "=SUM(A1)"] * 3
    items = [{"id": item, "title": title} for item, title in zip(ids, titles, strict=True)]
    options = {"wait": float("inf"), "reward_range": (-1, 5), "per_cluster": 2, "kinds": {"zip": "label"}}
    shop = Recommender(items, policy="uniform", **options)
    shop.notes["source"] = {"rows": [1, 2]}
    shop.save(tmp_path / "model")
    loaded = Recommender.load(tmp_path / "model")
    assert sorted(loaded.recommend(k=20).items) == sorted(ids)
    assert list(map(loaded.catalog.title, ids)) == titles
    assert (loaded.settings, loaded.notes) == (shop.settings, shop.notes)
    assert loaded.model.settings_change(options) is None


def test_a_different_setting_is_applied_and_logged_or_refused_naming_both(path, caplog):
    assert Recommender.load(path, wait=5, policy="uniform", seed=0).wait == 5
    assert caplog.messages == ["wait changed from 600.0 to 5"]
    with pytest.raises(BandwoodError, match=r"reward_range=\(0.0, 1.0\).*to \(1.0, 5.0\)"):
        Recommender.load(path, reward_range=(1, 5))


@pytest.mark.parametrize("content", [b"", b"id,title\n1,a\n", pickle.dumps({}), b"PK\x05\x06" + bytes(18)])
def test_a_foreign_file_is_named_as_such(path, content):
    path.write_bytes(content)
    with pytest.raises(BandwoodError, match=r"shop\.bandwood is not a saved bandwood model"):
        Recommender.load(path)


def test_a_newer_format_asks_for_an_upgrade(shop):
    with pytest.raises(BandwoodError, match=r"format 99.*upgrade"):
        Recommender.from_bytes(with_member(shop.to_bytes(), "bandwood.json", '{"format": 99}'))


def test_a_pickled_array_is_not_opened(shop):
    array = io.BytesIO()
    np.save(array, np.array([{}]), allow_pickle=True)
    with pytest.raises(BandwoodError, match="damaged"):
        Recommender.from_bytes(with_member(shop.to_bytes(), "arrays/0.npy", array.getvalue()))


def test_no_cut_and_no_flipped_bit_goes_unnoticed(shop):
    content, rng = shop.to_bytes(), np.random.default_rng(0)
    for place in rng.integers(64, len(content), 300):
        with pytest.raises(BandwoodError, match="damaged or cut short"):
            model_file.from_bytes(content[:place])
        flipped = bytearray(content)
        flipped[place] ^= 1 << rng.integers(8)
        try:
            state = model_file.from_bytes(bytes(flipped))
        except BandwoodError:
            continue
        assert model_file.to_bytes(state) == content  # the bit was in a part of the archive that is not read


def test_a_write_that_runs_out_of_room_leaves_the_previous_file(shop, path):
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    serve(shop, visitors(5))
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(BandwoodError, match=os.strerror(errno.EFBIG)):
            shop.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_crash_in_mid_write_leaves_the_previous_file(path):
    before, state = path.read_bytes(), model_file.read(path)
    if not (child := os.fork()):
        model_file._write_array = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        try:
            model_file.write(state, path)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert path.read_bytes() == before


def test_saving_keeps_links_and_permissions(shop, path):
    link = path.with_name("current")
    link.symlink_to(path)
    path.chmod(0o640)
    serve(shop, visitors(5))
    shop.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
    assert Recommender.load(path).events_learned == shop.events_learned


def test_a_bad_path_is_one_line(shop, tmp_path):
    for bad in tmp_path, tmp_path / "no folder" / "model", None:
        for call in shop.save, Recommender.load:
            with pytest.raises(BandwoodError, match=r"cannot|not a path"):
                call(bad)


@pytest.mark.parametrize("version", range(1, model_file.FORMAT + 1))
def test_files_of_every_format_still_open(version):
    folder = format_samples.folder(version)
    samples = json.loads((folder / "expected.json").read_text())
    assert samples
    for policy, expected in samples.items():
        shop = Recommender.load(folder / f"{policy}.bandwood", clock=Clock(format_samples.NOW))
        # The default policy has since come to count variances differently. The next test is of its means.
        tolerance = 0.02 if (version, policy) == (1, "adaptive") else 1e-4
        assert format_samples.scores(shop) == pytest.approx(expected["scores"], abs=tolerance), policy
        assert shop.reward(expected["decision"], expected["item"]) == "duplicate"
        assert shop.flush() == 1
        assert len(serve(shop, visitors(5))) == 5


def test_every_mean_of_a_format_1_model_is_kept():
    path = format_samples.folder(1) / "adaptive.bandwood"
    stored, posterior = (
        model_file.read(path)["learner"]["posterior"],
        Recommender.load(path).learner.fitted.parts.posterior,
    )
    blocks = stored["blocks"]["mean"]
    assert np.abs(blocks).max() > 0.5
    assert posterior.nodes["mean"] == pytest.approx(stored["nodes"]["mean"], abs=2e-3)
    assert posterior.blocks.mean[: len(blocks)] == pytest.approx(blocks, abs=2e-3)


def test_a_new_file_is_for_its_owner_only(path):
    assert path.stat().st_mode & 0o777 == 0o600

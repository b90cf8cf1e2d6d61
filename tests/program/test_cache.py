"""The disk cache."""

import os
import random
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from dpx.program import cache

KEY = cache.make_key("a kernel")

# Prints whether it had to compile.
BUILD = """
    import sys
    import dpx
    from dpx.program._routes import ROUTES
    queue, compiled = dpx.SyclQueue(), []
    route = ROUTES[queue.backend.name]
    def counted(*arguments):
        compiled.append(1)
        return route.compile(*arguments)
    ROUTES[queue.backend.name] = route._replace(compile=counted)
    source = "kernel void k(global uchar *out, uchar value) { out[0] = value; }"
    kernel = dpx.program.create_program_from_source(queue, source).get_sycl_kernel("k")
    out = dpx.memory.MemoryUSMDevice(1)
    queue.submit(kernel, [out, 65], [1])
    assert bytes(out) == b"A"
    print(len(compiled), end="")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DPX_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("DPX_CACHE_MAX_BYTES", raising=False)
    return cache.cache_info().directory


def test_a_second_process_does_not_compile_unless_the_entry_is_useless(run_script, folder):
    assert run_script(BUILD).stdout == "1"
    assert run_script(BUILD).stdout == "0"
    for entry in folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert run_script(BUILD).stdout == "1"
    assert run_script(BUILD).stdout == "0"


def test_a_cache_that_cannot_be_made_costs_only_time(run_script, tmp_path):
    (tmp_path / "file").touch()
    result = run_script(BUILD, env={"DPX_CACHE_DIR": tmp_path / "file" / "cache"})
    assert (result.stdout, result.stderr) == ("1", "")


def test_a_read_only_cache_is_read_and_not_added_to(run_script):
    run_script(
        """
        import os, tempfile
        from dpx.program import cache
        if os.getuid() == 0:  # permissions do not bind root
            os.setgid(65534), os.setuid(65534)
        old, new = cache.make_key("old"), cache.make_key("new")
        with tempfile.TemporaryDirectory() as root:
            os.environ["DPX_CACHE_DIR"] = root
            cache.store(old, b"kept")
            cache.cache_info().directory.chmod(0o500)
            cache.store(new, b"lost")
            assert (cache.load(old), cache.load(new)) == (b"kept", None)
            info = cache.cache_info()
            assert info.entries == 1 and "read-only" in info.problem
            os.environ["DPX_CACHE_MAX_BYTES"] = "40"  # over the cap, and nothing can be evicted
            cache.store(new, b"lost")
            assert len(os.listdir(info.directory)) == 1
        """,
        env={"TMPDIR": None, "DPX_CACHE_MAX_BYTES": None},
    )


@pytest.mark.parametrize("kind", ["another's", "in a read-only folder", "homeless"])
def test_an_ordinary_user_with_no_usable_cache_runs_kernels(run_script, kind):
    script = """
        import os, sys, tempfile
        import dpx
        from dpx.program import cache
        queue, source = dpx.SyclQueue(), "kernel void k(global uchar *out) { out[0] = %d; }"
        def run(value):
            out = dpx.memory.MemoryUSMDevice(1)
            program = dpx.program.create_program_from_source(queue, source % value)
            queue.submit(program.get_sycl_kernel("k"), [out], [1])
            assert bytes(out) == bytes([value])
        with tempfile.TemporaryDirectory() as root:
            os.environ["DPX_CACHE_DIR"] = root
            run(1)  # which loads the libraries, while their files can be read
            os.chdir(root)
            if sys.argv[1] == "homeless":
                os.environ["DPX_CACHE_DIR"], os.environ["XDG_CACHE_HOME"] = "", ""
                os.environ["HOME"] = "nowhere"
                os.chmod(root, 0o777)
            else:
                os.environ["DPX_CACHE_DIR"] += "" if sys.argv[1] == "another's" else "/new"
                os.chmod("kernels", 0), os.chmod(root, 0o555)
            owner = os.geteuid()
            os.seteuid(owner or 65534)  # permissions do not bind root
            try:
                run(2)
                assert cache.cache_info().problem and os.listdir() == ["kernels"]
            finally:
                os.seteuid(owner)
    """
    result = run_script(script, kind, env={"TMPDIR": None, "DPX_CACHE_MAX_BYTES": None})
    assert result.stderr == ""


def test_processes_that_each_store_little_keep_the_cap_together(run_script, folder):
    script = """
        import multiprocessing
        from dpx.program import cache
        def fill(number, started):
            most = 0
            for n in range(80):
                key, data = cache.make_key(f"{number} {n}"), bytes([n]) * 10_000
                cache.store(key, data)
                assert cache.load(key) in (data, None)
                if n == 0:
                    started.wait()  # each has now found the folder almost empty
                most = max(most, cache.cache_info().nbytes)
            assert 500_000 < most < 1_500_000, most
        fork = multiprocessing.get_context("fork")
        started = fork.Barrier(6)
        workers = [fork.Process(target=fill, args=(number, started)) for number in range(6)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
            assert worker.exitcode == 0
    """
    run_script(script, env={"DPX_CACHE_MAX_BYTES": 1_000_000})
    assert not list(folder.glob("*.tmp"))


def test_a_full_disk_leaves_nothing_behind(run_script, folder):
    run_script(
        """
        import resource
        from dpx.program import cache
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        cache.store(cache.make_key("large"), bytes(5000))
        """
    )
    assert os.listdir(folder) == []


def test_keys_tell_their_parts_apart():
    assert cache.make_key("ab", "c") != cache.make_key("a", "bc")


def test_no_damage_gets_past_the_reader(folder):
    rng = random.Random(0)
    data = rng.randbytes(200)
    cache.store(KEY, data)
    assert cache.load(KEY) == data
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
        for damaged in whole[:at], flipped, whole + rng.randbytes(at + 1), rng.randbytes(at):
            entry.write_bytes(damaged)
            assert cache.load(KEY) is None


def test_an_entry_is_only_a_plain_file_under_its_own_name(folder):
    other = cache.make_key("another")
    cache.store(other, b"other code")
    entry = folder / f"{KEY}.bin"
    (folder / f"{other}.bin").rename(entry)
    assert cache.load(KEY) is None
    for make in os.mkfifo, os.mkdir:
        entry.unlink()
        make(entry)
        assert cache.load(KEY) is None


def test_the_cache_is_private(folder):
    cache.store(KEY, b"code")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [
        0o700,
        0o600,
    ]
    folder.chmod(0o777)
    assert cache.load(KEY) is None
    cache.store(cache.make_key("another"), b"code")
    assert cache.cache_info().entries == 1
    assert "other users" in cache.cache_info().problem


def test_the_least_recently_used_entries_are_evicted(folder, monkeypatch):
    monkeypatch.setenv("DPX_CACHE_MAX_BYTES", "10000")
    keys = [cache.make_key(str(n)) for n in range(30)]
    for age, key in enumerate(keys):
        cache.store(key, bytes(1000))
        os.utime(folder / f"{key}.bin", (age, age))
        assert cache.load(keys[0]) is not None
        assert cache.cache_info().nbytes <= 10000
    assert cache.load(keys[1]) is None
    assert cache.load(keys[-1]) is not None
    monkeypatch.setenv("DPX_CACHE_MAX_BYTES", "1G")
    with pytest.raises(ValueError, match="DPX_CACHE_MAX_BYTES.*'1G'"):
        cache.cache_info()


def test_clearing_removes_only_dpxs_files(folder):
    cache.store(KEY, b"code")
    (folder / "notes.txt").touch()
    assert cache.clear_cache() == 1
    assert os.listdir(folder) == ["notes.txt"]


def test_processes_share_the_cache_while_one_is_killed_mid_write(run_script, folder):
    script = """
        import resource, signal, sys
        from dpx.program import cache
        if sys.argv[1] == "killed":
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        for n in range(300):
            key, data = cache.make_key(str(n % 3)), bytes([n % 3]) * 100_000
            cache.store(key, data)
            assert cache.load(key) == data
    """
    with ThreadPoolExecutor(4) as threads:
        roles = ["killed", "writer", "writer", "writer"]
        results = list(threads.map(lambda role: run_script(script, role, check=False), roles))
    assert [result.returncode < 0 for result in results] == [True, False, False, False]
    assert [result.stderr for result in results] == [""] * 4
    (abandoned,) = folder.glob("*.tmp")
    os.utime(abandoned, (0, 0))
    cache.store(KEY, b"code")
    assert not abandoned.exists()
    assert cache.cache_info().entries == 4

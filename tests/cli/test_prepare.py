from tests.records.quarter_files import demo, write_zip


def test_prepare_says_what_it_added(run, tmp_path):
    first, second = (write_zip(tmp_path, f"22Q{n}", DEMO=[demo(n)]) for n in (1, 2))
    store = ("--out", tmp_path / "store")
    assert "Added: faers_22Q1.zip\n" in run("prepare", first, *store).out
    assert "Nothing added" in run("prepare", first, *store).out
    assert "Added: faers_22Q2.zip\n" in run("prepare", first, second, *store).out


def test_duplicates_before_the_first_report_is_refused(run, tmp_path):
    quarter = write_zip(tmp_path, "22Q1", DEMO=[demo(1)])
    ran = run("duplicates", quarter, "--as-of", 1999, "--out", tmp_path / "out")
    assert (ran.code, "received after 1999-12-31" in ran.err) == (2, True)

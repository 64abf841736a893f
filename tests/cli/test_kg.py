from tests.kg.helpers import written

SUPPORT = "SELECT ?name ?n { ?c cs:subject/rdfs:label ?name ; cs:support ?n }"


def test_load_list_query_export_and_remove(run, tmp_path):
    claims = written(tmp_path, "mine.csv", "subject,predicate,object,count\n=a(),CAUSES,b,3\n")
    store, own = tmp_path / "store", ("--no-starter", "--knowledge")
    assert "2 concepts, 1 rows of evidence" in run("kg", "load", store, claims).out
    assert "already holds" in run("kg", "load", store, claims).out
    assert run("kg", "sources", store).out.startswith("mine.csv (claim table")
    assert run("kg", "query", SUPPORT, *own, store).out == "name,n\n'=a(),3\n"
    assert run("kg", "export", tmp_path / "all.ttl", *own, store).code == 0
    query_file = written(tmp_path, "support.rq", SUPPORT)
    assert run("kg", "query", query_file, *own, tmp_path / "all.ttl").out == "name,n\n'=a(),3\n"
    assert run("kg", "remove", store, "mine.csv").code == 0
    assert run("kg", "sources", store).out == "The store is empty.\n"


def test_story_in_both_modes_marks_the_starter(run, tmp_path):
    closed = run(
        "kg", "story", "--drug", "vancomycin", "--event", "acute renal failure", "--out", tmp_path
    )
    assert "vancomycin treats sepsis, which causes acute kidney injury" in closed.out
    opened = run("kg", "story", "--drug", "furosemide")
    assert "Hypotheses" in opened.out
    for shown in (closed.out, opened.out, (tmp_path / "report.html").read_text("utf-8")):
        assert "model-labelled, clinically unreviewed" in shown


def test_bad_input_exits_2_and_writes_nothing(run, tmp_path):
    for arguments, message in [
        (("query", "SELEKT"), "not valid SPARQL"),
        (("query", "absent.rq"), "Cannot read absent.rq"),
        (("load", tmp_path / "store", tmp_path / "absent.csv"), "Cannot read"),
        (("sources", tmp_path), "not a knowledge store"),
        (("export", tmp_path / "all.xyz"), "Cannot tell the RDF format"),
        (("story", "--drug", "vancomicin", "--out", tmp_path / "out"), "'vancomycin'"),
    ]:
        result = run("kg", *arguments)
        assert result.code == 2
        assert message in result.err
    assert list(tmp_path.iterdir()) == []


def test_an_edited_file_replaces_its_earlier_self(run, tmp_path):
    pattern, claims, store = tmp_path / "mine.rq", tmp_path / "mine.csv", tmp_path / "store"
    story = ("kg", "story", "--drug", "d", "--event", "e", "--knowledge", store, "--no-starter")

    def load(predicate, subject):
        pattern.write_text(
            "# role: other cause\nSELECT ?candidate ?c { ?e a cs:EventTerm . "
            f"?c cs:subject ?candidate ; cs:predicate cs:{predicate} ; cs:object ?e }}"
        )
        claims.write_text(f"subject,predicate,object\nd,TREATS,x\n{subject},COMPLICATES,e\n")
        return run("kg", "load", store, pattern, claims).out

    assert "earlier" not in load("complicates", "a")
    assert "your pattern mine (1)\n  a (other cause): a complicates e" in run(*story).out
    assert "replaces the earlier version of mine.csv" in load("precedes", "b")
    assert "Your pattern mine finds nothing" in run(*story).out
    assert run("kg", "sources", store).out.count("mine.csv") == 1

import pytest
from helpers import covers_in, listing, run

from structrec_vdb import InputError
from structrec_vdb.pictures.manifest import read_manifest

CLEAN = 'path,label,shop\npics/c0.jpg,007,north\npics/c1.jpg,"Amélie, 2",\n'
FORMS = {
    "semicolons": "path;label;shop\npics/c0.jpg;007;north\npics/c1.jpg;Amélie, 2;\n",
    "tabs": "path\tlabel\tshop\npics/c0.jpg\t007\tnorth\npics/c1.jpg\tAmélie, 2\n",
    "mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "headers": ' Shop ,LABEL, Path\nnorth,007, pics/c0.jpg\n, "Amélie, 2" ,pics/c1.jpg\n',
    "empty rows": "\n" + CLEAN.replace("north\n", "north\n\n,,\n") + " \n",
    "title": "My path, my covers,,\n,,\n" + CLEAN,
    "backslashes": CLEAN.replace("/", "\\"),
    "spare columns": CLEAN.replace("\n", ",,\n"),
}


def read(tmp_path, content):
    (path := tmp_path / "m.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(entry.picture, entry.label, entry.metadata, entry.error) for entry in read_manifest(path)]


@pytest.mark.parametrize("form", [CLEAN, *FORMS.values()], ids=["clean", *FORMS])
def test_every_form_gives_the_clean_result(tmp_path, form):
    assert read(tmp_path, form) == [
        (tmp_path / "pics/c0.jpg", "007", {"shop": "north"}, None),
        (tmp_path / "pics/c1.jpg", "Amélie, 2", {"shop": ""}, None),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,label\na.jpg,b\n", "no 'path' column"),
        ("", "no 'path' column"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("path\na.jpg\n".encode("utf-16-le"), "not UTF-8"),
        (("path\n" + "a.jpg\n" * 5000 + "é.jpg").encode("cp1252"), "not UTF-8"),
        ("path,label,Label\n", "two columns named 'label'"),
        ('path,label\na.jpg,"open\nb.jpg,x\n', "quote"),
    ],
)
def test_a_faulty_manifest_names_the_cause_and_creates_nothing(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)
    assert run("ingest", tmp_path / "m.csv").status == 1
    assert not (tmp_path / "structrec.db").exists()


def test_bad_rows_are_named_and_the_rest_go_in(db, tmp_path):
    covers_in(tmp_path / "pics", [0, 1])
    (tmp_path / "m.csv").write_text("title\npath,label\npics/c0.jpg,a\n\npics/gone.jpg,b\npics/c1.jpg,one, two\n,c\n")
    errors = [problem.error for problem in db.ingest(tmp_path / "m.csv").problems]
    assert [error.rpartition("row ")[2] for error in errors] == ["5)", "6)", "7)"]
    assert listing(db) == [("a", "c0.jpg")]


def test_a_corrected_manifest_updates_labels_ids_and_metadata(db, tmp_path):
    covers_in(tmp_path / "pics", [0, 1, 2])
    manifest = tmp_path / "m.csv"
    manifest.write_text("path,label,shop,id\npics/c0.jpg,typo,north,\npics/c1.jpg,b,north,x\npics/c2.jpg,c,,\n")
    db.ingest(manifest)
    manifest.write_text("path,label,shop,id\npics/c0.jpg,a,north,\npics/c1.jpg,b,,y\npics/c2.jpg,c,,\n")
    summary = db.ingest(manifest)
    assert (summary.added, summary.updated, summary.unchanged) == (0, 2, 1)
    assert [(p.label, p.metadata) for p in db.pictures()] == [("a", {"shop": "north"}), ("b", {}), ("c", {})]
    assert db.query(tmp_path / "pics/c1.jpg", where={"id": "y"}).label == "b"
    assert db.check().ok


def test_one_file_in_two_rows_is_two_products_and_stays_so(db, tmp_path):
    covers_in(tmp_path, [0])
    (tmp_path / "m.csv").write_text("path,label\nc0.jpg,hardback\nc0.jpg,paperback\n")
    assert (db.ingest(tmp_path / "m.csv").added, db.ingest(tmp_path / "m.csv").unchanged) == (2, 2)
    assert db.query(tmp_path / "c0.jpg").tied == ["hardback", "paperback"]

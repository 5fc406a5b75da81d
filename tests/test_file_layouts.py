"""Tables, cells and networks, laid out as the tools that people use write them."""

import gzip
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from benchmarks import awkward_files
from benchmarks.awkward_files import COUNTS, EDGES, GENES, LOGS, SETS, write
from factor_nb import GBFA, load, read_views
from factor_nb.io.delimited import read_delimited
from factor_nb.io.graphs import feature_graph, read_graph
from factor_nb.io.tables import read_annotations, read_table
from factor_nb.io.views import as_views

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RNG = np.random.default_rng(1)
NUMBERS = RNG.choice(np.arange(1000, 90_000), 120, replace=False)


def tsv(table, corner="gene", **options):
    return table.to_csv(sep="\t", index_label=corner, **options)


def before(table, **columns):
    return pd.DataFrame(columns, table.index).join(table)


def assert_gives(path, wanted, **options):
    table = read_table(path, features_in_rows=True, **options)
    assert (list(table.index), list(table.columns)) == (list(wanted.columns), list(wanted.index))
    np.testing.assert_allclose(table, wanted.T)
    return " ".join(table.attrs.get("reading_notes", []))


@pytest.mark.parametrize("case", awkward_files.CASES, ids=lambda case: case.__name__)
def test_the_benchmarks_files(case, tmp_path):
    assert case(tmp_path)


def blocks(*forms):
    return pd.concat([(COUNTS + k).rename(columns=form.format) for k, form in enumerate(forms)][::-1], axis=1)


MAXQUANT = before(
    blocks("LFQ intensity {}", "Intensity {}", "iBAQ {}", "Razor + unique peptides {}"),
    **{"Gene names": "A;B", "Peptides": 3, "Mol. weight [kDa]": 51.2, "Intensity": NUMBERS},
).assign(
    **{"Reverse": None, "Potential contaminant": ["+", *[None] * 119], "id": range(120), "Peptide IDs": "1;2"}
)
DESCRIBED = {
    "GCT": ("#1.2\n120\t12\n" + tsv(before(LOGS, Description="na"), "Name"), LOGS, "Description"),
    "GISTIC": (tsv(before(LOGS, **{"Locus ID": NUMBERS, "Cytoband": "1p36.33"})), LOGS, "Locus ID"),
    "methylation": (
        tsv(before(LOGS, Chromosome=[1, "X"] * 60, Genomic_Coordinate=NUMBERS)),
        LOGS,
        "Chromosome",
    ),
    "tximport": (tsv(COUNTS.assign(effective_length=NUMBERS / 7)), COUNTS, "effective_length"),
    "DESeq2": (
        before(COUNTS, baseMean=COUNTS.mean(axis=1), log2FoldChange=0.5, padj=0.1).to_csv(),
        COUNTS,
        "padj",
    ),
    "biom": (
        "# Constructed from biom file\n" + tsv(COUNTS.assign(taxonomy="k__B; p__F"), "#OTU ID"),
        COUNTS,
        "taxonomy",
    ),
    "MZmine": (before(blocks("{} Peak area"), **{"row m/z": NUMBERS / 99}).to_csv(), COUNTS, "m/z"),
    "MaxQuant": (tsv(MAXQUANT, "Protein IDs"), COUNTS, "LFQ intensity S0"),
    "MaxQuant through R": (
        MAXQUANT.rename(columns=lambda name: name.replace(" ", ".")).to_csv(),
        COUNTS,
        "Peptides",
    ),
    "FragPipe": (tsv(blocks("{} Intensity", "{} Unique Intensity", "{} Spectral Count")), COUNTS, "Spectral"),
    "DIA-NN": (tsv(before(LOGS, Genes="A", **{"N.Sequences": 4})), LOGS, "N.Sequences"),
    "GenomeStudio": (tsv(blocks("{}.AVG_Signal", "{}.Detection Pval")), COUNTS, "Detection"),
    "HTSeq": (tsv(COUNTS) + "__no_feature" + "\t99999" * 12 + "\n", COUNTS, "__no_feature"),
    "notes apart": (LOGS.to_csv() + "\nNotes\nn=12\n", LOGS, "2 line(s)"),
    "Proteome Discoverer": (tsv(LOGS.assign(**{"# PSMs": 4, "calc. pI": LOGS.S0})), LOGS, "calc. pI"),
    "names last": (COUNTS.assign(Geneid=GENES).to_csv(index=False), COUNTS, ""),
    "row numbers": (LOGS.reset_index(names="gene").to_csv(), LOGS, ""),
    "BED": (
        tsv(before(LOGS, chr="chr1", start=NUMBERS, end=NUMBERS + 1, gene=GENES).set_index("chr"), "#chr"),
        LOGS,
        "start",
    ),
    "footnotes": (
        LOGS.to_csv() + "\n* log2, normalised\nSource: our own" + "," * 12,
        LOGS,
        "2 line(s) of notes",
    ),
    "groups above": ("\tcontrol" + "\t" * 6 + "treated" + "\t" * 5 + "\n" + tsv(LOGS), LOGS, "1 line(s)"),
    "a separator ends each row": (tsv(LOGS).replace("\n", "\t\n").replace("\t\n", "\n", 1), LOGS, ""),
}


@pytest.mark.parametrize("tool", DESCRIBED)
def test_only_the_samples_are_read(tool, tmp_path):
    text, wanted, named = DESCRIBED[tool]
    assert named in assert_gives(write(tmp_path / "table.txt", text), wanted)


@pytest.mark.parametrize(
    "table", [LOGS, COUNTS, COUNTS.set_axis([*"abcdefghijkl"], axis=1)], ids=["logs", "counts", "words"]
)
@pytest.mark.parametrize("values", [NUMBERS, RNG.uniform(0.3, 0.7, 120)], ids=["whole", "shares"])
def test_a_description_with_an_unknown_name(table, values, tmp_path):
    with pytest.warns(UserWarning, match="'oddity' is unlike the samples"):
        assert_gives(write(tmp_path / "table.tsv", tsv(before(table, oddity=values))), table)


@pytest.mark.parametrize(
    "table",
    [
        before(COUNTS, pool=COUNTS.sum(axis=1)),
        before(LOGS, control=RNG.normal(8, 1, 120)),
        COUNTS.iloc[:, :3].set_axis(["start", "mid", "end"], axis=1),
        COUNTS.set_axis([f"P{k}_{kind}" for k in range(6) for kind in ("tumour", "normal")], axis=1),
        COUNTS.set_axis(NUMBERS[:12].astype(str), axis=1),
        COUNTS.add_prefix("LFQ intensity "),
        np.log2(COUNTS + 1).round(3),
    ],
    ids=["deeper", "another name", "times", "pairs", "numbered", "one quantity", "logs of counts"],
)
def test_samples_that_stand_out_are_kept(table, tmp_path):
    assert assert_gives(write(tmp_path / "table.tsv", tsv(table, float_format="%.9g")), table) == ""


def test_symbols_that_repeat_or_lack_are_told_apart(tmp_path):
    table = before(LOGS, Entrez_Gene_Id=[7, 8, 9, None, *NUMBERS[4:]]).set_axis(["A", "A", "", *GENES[3:]])
    path = write(tmp_path / "data_mrna.txt", tsv(table, "Hugo_Symbol"))
    assert "named 3 feature(s)" in assert_gives(path, LOGS.set_axis(["A|7", "A|8", "9", *GENES[3:]]))
    with pytest.raises(ValueError, match="'Entrez_Gene_Id' shows that its rows are genes"):
        read_views(path)


def test_columns_by_pattern(tmp_path):
    path = write(tmp_path / "rna.tsv", tsv(blocks("{}_count", "{}_FPKM")))
    with pytest.raises(ValueError, match="several quantities.*columns="):
        read_views(path, True)
    with pytest.raises(ValueError, match=r"no column matches '\*_TPM'.*S0_FPKM"):
        read_views(path, True, "*_TPM")
    assert_gives(path, COUNTS + 1, columns="(*)_FPKM")
    assert list(read_views(path, True, {"rna": ["S1?_count", "S0_count"]})["rna"].index) == [
        "S0_count",
        "S10_count",
        "S11_count",
    ]


def test_the_summary_names_what_was_set_aside(tmp_path):
    views = read_views(write(tmp_path / "rna.tsv", tsv(before(LOGS, Entrez_Gene_Id=NUMBERS))), True)
    for X in views, views["rna"]:
        GBFA(2).fit(X).save(tmp_path / "model.h5")
        assert "set aside 1 column(s): 'Entrez_Gene_Id'" in load(tmp_path / "model.h5").summary()


def test_cbioportals_clinical_file(tmp_path):
    notes = "#Patient\tAge\tSex\n#Its name\tAt diagnosis\tSex\n#STRING\tNUMBER\tSTRING\n#1\t1\t1\n"
    table = read_annotations(
        write(tmp_path / "clinical.txt", notes + "PATIENT_ID\tAGE\tSEX\n#1\t60\tF\np2\t45\tM\n")
    )
    assert table.to_dict("index") == {"#1": {"AGE": 60, "SEX": "F"}, "p2": {"AGE": 45, "SEX": "M"}}


@pytest.mark.parametrize("separator", "\t;,")
@pytest.mark.parametrize("mark", [".", ",", " ", "'", "\u202f"])
@pytest.mark.parametrize("large", [1234, 1_234_567])
def test_a_thousands_mark_far_down_is_refused(separator, mark, large, tmp_path):
    table = pd.DataFrame(RNG.integers(999, size=(3000, 3)).astype(str), columns=list("abc")).rename(
        "g{}".format
    )
    table.iloc[2501, 1] = f"{large:,}".replace(",", mark)
    path = write(tmp_path / "table.txt", table.to_csv(sep=separator))
    if (separator, mark, large) == (",", ".", 1234):  # between commas, a point is a decimal point
        assert read_table(path).iloc[2501, 1] == 1.234
    else:
        with pytest.raises(ValueError, match="thousands"):
            read_table(path)


@pytest.mark.parametrize(
    "notes", [['"a', "b", '"c'], ['"a', "b", 'c"'], ['"', "b", '"'], ['5" disk', 'a "b"', '"c']]
)
def test_stray_quotation_marks_are_text(notes, tmp_path):
    text = "onset\tnote\tsize\n" + "".join(f"{k}\t{note}\t{k}\n" for k, note in enumerate(notes))
    table = read_delimited(write(tmp_path / "events.tsv", text))
    assert table.to_dict("list") == {"onset": [0, 1, 2], "note": notes, "size": [0, 1, 2]}


@pytest.mark.parametrize("separator", "\t,")
def test_proper_quotation_marks_enclose(separator, tmp_path):
    table = pd.DataFrame({"note": [f"a{separator}b", "two\nlines", 'a "b"'], "size": [1, 2, 3]})
    found = read_delimited(write(tmp_path / "notes.txt", table.to_csv(sep=separator, index=False)))
    assert found.to_dict("list") == table.replace("\n", " ", regex=True).to_dict("list")


@pytest.mark.parametrize(
    "table",
    [LOGS, COUNTS, COUNTS.iloc[:, :1], before(COUNTS, symbol="A"), LOGS.mask(np.eye(120, 12, dtype=bool))],
    ids=["logs", "counts", "one sample", "described", "a gap"],
)
def test_no_header_row_is_refused(table, tmp_path):
    path = write(tmp_path / "table.tsv", table.rename({"GENE0": "TP53"}).to_csv(sep="\t", header=False))
    with pytest.raises(ValueError, match="header"):
        read_table(path, features_in_rows=True)


def test_labels_without_a_header_are_refused(tmp_path):
    with pytest.raises(ValueError, match="Add a header"):
        read_annotations(write(tmp_path / "labels.csv", "ann,sick,61\nbo,well,40\ncy,sick,35\n"))


def test_workbooks(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as book:
        pd.DataFrame(["Read me", "Made in May"]).to_excel(book, sheet_name="About", index=False)
        before(LOGS, Length=NUMBERS).to_excel(book, sheet_name="RNA", startrow=3, startcol=2)
        pd.DataFrame({"arm": ["a", "NA"]}, ["001", 2]).to_excel(book, sheet_name="Arms")
    with pytest.raises(ValueError, match=r"\['RNA', 'Arms'\] all hold tables.*study.xlsx#"):
        read_views(path)
    assert_gives(f"{path}#RNA", LOGS)
    assert list(read_views(f"{path}#RNA", True)) == ["RNA"]
    assert read_annotations(f"{path}#Arms")["arm"].fillna("-").to_dict() == {"001": "a", "2": "-"}


@pytest.mark.parametrize("table", [LOGS, before(LOGS, gene=GENES, Length=NUMBERS).reset_index(drop=True)])
def test_parquet(table, tmp_path):
    table.to_parquet(tmp_path / "rna.parquet")
    assert_gives(tmp_path / "rna.parquet", LOGS)


@pytest.mark.parametrize("name", ["bad.xlsx", "bad.parquet", "bad.h5", "matrix.mtx"])
def test_damaged_files_are_named(name, tmp_path):
    with pytest.raises(ValueError, match=name):
        read_views(write(tmp_path / name, "nothing of the kind"))


@pytest.mark.parametrize("form", ["version 2", "GEO", "hdf5", "hdf5 of version 2"])
def test_cell_ranger(form, tmp_path):
    ids, symbols, matrix = [f"E{j}" for j in range(120)], ["A", "A", *GENES[2:]], sparse.csc_array(COUNTS)
    kinds = ["Gene Expression"] * 100 + ["Antibody Capture"] * 20
    typed = "version 2" not in form
    if "hdf5" in form:
        names = (
            ("features/id", "features/name", "features/feature_type") if typed else ("genes", "gene_names")
        )
        with h5py.File(path := tmp_path / "cells.h5", "w") as file:
            group = file.create_group("matrix" if typed else "GRCh38")
            group.update({key: getattr(matrix, key) for key in ("data", "indices", "indptr", "shape")})
            texts = zip(("barcodes", *names), (list(COUNTS), ids, symbols, kinds))
            group.update({key: np.array(text, "S") for key, text in texts})
    else:
        prefix, end = ("GSM1_", ".gz") if typed else ("", "")
        with (gzip.open if typed else open)(path := tmp_path / f"{prefix}matrix.mtx{end}", "wb") as file:
            io.mmwrite(file, matrix)
        lines = map("\t".join, zip(ids, symbols, *[kinds] * typed))
        write(tmp_path / f"{prefix}{'features' if typed else 'genes'}.tsv{end}", "\n".join(lines))
        write(tmp_path / f"{prefix}barcodes.tsv{end}", "\n".join(COUNTS))
    views = read_views({"cells": path})
    assert list(views) == (kinds[99:101] if typed else ["cells"])
    found = pd.concat([view.to_df() for view in views.values()], axis=1)
    assert found.to_dict() == COUNTS.set_axis(["A|E0", "A|E1", *GENES[2:]]).T.to_dict()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dense", [True, False])
def test_an_older_h5ad_opened_backed(dense, tmp_path):
    import anndata

    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        if dense:
            file["X"] = COUNTS.T.to_numpy()
        else:
            matrix = sparse.csr_array(COUNTS.T)
            file.update({f"X/{key}": getattr(matrix, key) for key in ("data", "indices", "indptr")})
            file["X"].attrs.update(h5sparse_format="csr", h5sparse_shape=matrix.shape)
        file["obs"], file["var"] = (
            np.array([(n,) for n in names], [("index", "S9")]) for names in COUNTS.T.axes
        )
    backed = anndata.read_h5ad(tmp_path / "old.h5ad", backed="r")
    values = pickle.loads(pickle.dumps(as_views(backed)["X"].values)).compute()  # as a worker gets it
    np.testing.assert_array_equal(values if dense else values.toarray(), COUNTS.T)
    assert GBFA(2).fit(backed).bic_ == pytest.approx(GBFA(2).fit(COUNTS.T).bic_, rel=1e-4)


IDS = RNG.permutation(120) + 1  # gene numbers that row numbers and scores resemble
PAIRS = pd.DataFrame(IDS[EDGES], columns=["from", "to"])
NAMED = pd.DataFrame(np.array(GENES)[EDGES], columns=["u", "v"])
SCORES = RNG.integers(1, 100, len(EDGES))
NEIGHBOURS = [[GENES[j], *NAMED.v[NAMED.u == GENES[j]]] for j in range(120)]
LONE = pd.DataFrame({"from": [IDS[0], None], "to": [None, IDS[50]]})
NUMBERED = {
    "row numbers.csv": PAIRS.to_csv(),
    "shuffled rows.csv": PAIRS.set_axis(["u", "v"], axis=1).sample(frac=1, random_state=0).to_csv(),
    "write.table.txt": PAIRS.set_axis(["V1", "V2"], axis=1).to_csv(sep=" ", index_label=False),
    "no header.tsv": PAIRS.to_csv(sep="\t", header=False),
    "score first.csv": before(PAIRS, score=SCORES).to_csv(index=False),
    "BioGRID.txt": tsv(
        PAIRS.set_axis(["Entrez Gene A", "Entrez Gene B"], axis=1).assign(n=SCORES), "#BioGRID ID"
    ),
    "between.tsv": tsv(
        before(PAIRS[["to"]], gene_1=PAIRS["from"], n=SCORES).rename(columns={"to": "gene_2"})
    ),
    "missing ends.csv": pd.concat([PAIRS, LONE.astype(float)]).to_csv(index=False),
}
BY_SYMBOL = {
    "spaces.sif": "LONE\n" + "".join(f"{a} pp {' '.join(rest)}\n" for a, *rest in NEIGHBOURS) + "GENE5\n",
    "sif.txt": "".join("\t".join([a, "pp", *rest]) + "\n" for a, *rest in NEIGHBOURS),
    "lone nodes.tsv": "GENE7\n" + NAMED.to_csv(sep="\t", header=False, index=False) + "GENE9\n",
    "adjacency.csv": pd.crosstab(NAMED.u, NAMED.v).to_csv(),
    "named edges.tsv": tsv(NAMED.rename("edge{}".format)),
}


@pytest.mark.parametrize("name", [*NUMBERED, *BY_SYMBOL, "frame", "edges.xlsx", "edges.parquet"])
def test_the_network_that_was_meant(name, tmp_path):
    graph = tmp_path / name
    if name == "frame":
        graph = pd.concat([NAMED, pd.DataFrame({"u": ["GENE0", None], "v": [None, "GENE50"]})])
    elif name.startswith("edges."):
        (NAMED.to_excel if name.endswith("xlsx") else NAMED.to_parquet)(graph)
    else:
        write(graph, (NUMBERED | BY_SYMBOL)[name])
    features = pd.Index([*(IDS if name in NUMBERED else GENES), "nan", "None"])
    wanted = sparse.coo_array((np.ones(len(EDGES)), EDGES.T), (122, 122))
    assert (feature_graph(graph, {"rna": features})[0] != wanted + wanted.T).nnz == 0


def test_a_third_column_of_features_gets_a_warning():
    with pytest.warns(UserWarning, match="columns 1 and 2"):
        feature_graph(NAMED.assign(through="GENE3"), {"rna": pd.Index(GENES)})


LONG = pd.DataFrame(
    [(name, gene) for name, genes in SETS.items() for gene in genes], columns=["term", "gene"]
)
SET_FILES = {
    "described.tsv": "".join("\t".join([name, "a set", *genes]) + "\n" for name, genes in SETS.items()),
    "bare.csv": "".join(",".join([name, *genes]) + "\n" for name, genes in SETS.items()),
    "weighted.txt": "".join(f"{name}\t\t" + ",1.0\t".join(genes) + "\n" for name, genes in SETS.items()),
    "numbered.txt": "".join("\t".join([name[4:], "a set", *genes]) + "\n" for name, genes in SETS.items()),
    "regulons.txt": "".join("\t".join([genes[0], "", *genes]) + "\n" for genes in SETS.values()),
    "msigdbr.csv": before(LONG.rename(columns={"term": "gs_name"}), gs_cat="H").to_csv(index=False),
    "in columns.csv": pd.DataFrame(SETS).to_csv(index=False),
    "long.csv": LONG.to_csv(index=False),
    "columns.gmx": pd.DataFrame({name: ["na", *genes] for name, genes in SETS.items()}).to_csv(
        sep="\t", index=False
    ),
}


@pytest.mark.parametrize("name", SET_FILES)
def test_gene_sets_by_any_name(name, tmp_path):
    sets = read_graph(write(tmp_path / name, SET_FILES[name]), pd.Index(GENES))
    found = [sorted(set(sets.genes[row > 0]) & set(GENES)) for row in sets.members.toarray()]
    assert sorted(filter(None, found)) == sorted(map(sorted, SETS.values()))


def test_a_first_edge_is_not_taken_for_a_header(tmp_path):
    path = write(tmp_path / "edges.csv", "GENE0,GENE1,GENE2\nGENE0,GENE4,GENE2\nGENE5,GENE6,GENE7\n")
    with pytest.warns(UserWarning, match="columns 1 and 2"):
        assert feature_graph(path, {"rna": pd.Index(GENES)})[0][[0]].indices.tolist() == [1, 4]


def test_a_long_column_whose_words_come_late_stays_as_written(tmp_path):
    rows = [f"s{i},007" + ",1" * 500 for i in range(2500)]
    header = ",".join(["id", "code", *(f"g{j}" for j in range(500))])
    (path := tmp_path / "long.csv").write_text("\n".join([header, *rows, "last,A7" + ",1" * 500]))
    assert read_annotations(path)["code"].unique().tolist() == ["007", "A7"]

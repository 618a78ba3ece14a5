"""Other exact itemset miners, from an Arrow list column to a result with the items' names."""

from itertools import pairwise

import fim
import numpy as np
import pandas as pd
import pyarrow.compute as pc
import rusket
from mlxtend.frequent_patterns import association_rules, fpgrowth
from scipy.sparse import csr_matrix


def python_lists(table):
    column = table["items"].combine_chunks()
    items, starts = column.flatten().to_numpy(zero_copy_only=False).tolist(), column.offsets.to_numpy().tolist()
    return [items[start:stop] for start, stop in pairwise(starts)]


def sparse_matrix(table):
    column = table["items"].combine_chunks()
    coded = pc.dictionary_encode(column.flatten())
    matrix = csr_matrix(
        (np.ones(len(coded), np.bool_), coded.indices.to_numpy().copy(), column.offsets.to_numpy().copy())
    )
    matrix.sort_indices()
    return matrix, [str(name) for name in coded.dictionary.to_pylist()]


def share(table, min_count):
    return (min_count - 0.5) / len(table)


def by_pyfim(method):
    return lambda table, min_count: getattr(fim, method)(python_lists(table), supp=-min_count)


def by_rusket(method):
    def mine(table, min_count):
        matrix, names = sparse_matrix(table)
        return getattr(rusket, method)(matrix, share(table, min_count), use_colnames=True, column_names=names)

    return mine


def rusket_rules(method):
    def mine(table, min_count, confidence):
        itemsets = by_rusket(method)(table, min_count)
        return rusket.association_rules(itemsets, num_itemsets=len(table), min_threshold=confidence)

    return mine


def mlxtend_rules(table, min_count, confidence):
    matrix, names = sparse_matrix(table)
    frequent = np.flatnonzero(matrix.sum(axis=0) >= min_count)
    frame = pd.DataFrame(matrix[:, frequent].toarray(), columns=np.array(names)[frequent])
    return association_rules(fpgrowth(frame, share(table, min_count), use_colnames=True), min_threshold=confidence)


PYFIM = [by_pyfim(method) for method in ("fpgrowth", "eclat")]
RUSKET = [by_rusket(method) for method in ("fpgrowth", "eclat")]
RUSKET_RULES = [rusket_rules(method) for method in ("fpgrowth", "eclat")]

-- A macro for each formula in dbaudit/formulas.py, which writes them.

${FORMULAS}

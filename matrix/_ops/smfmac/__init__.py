"""SMFMAC, the 2:4 structured-sparse matrix instruction of CDNA3 and CDNA4."""
